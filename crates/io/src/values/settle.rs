//! From a column's evidence to its type, and to the way in which its numbers and dates are written.

use arrow::datatypes::{DataType, TimeUnit};

use super::evidence::{MARKS, ORDERS, sign, way};
use super::{DateOrder, Evidence, Example, Reading, UTC};
use crate::DecimalMark;

/// What a table as a whole says about a column that could be read in two ways.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Customs {
    /// The marks and orders that some column alone can have.
    shown: u16,
    /// Unless the user has named the decimal mark.
    delimiter: Option<u8>,
}

/// A value that only the user can explain.
#[derive(Debug)]
pub(crate) struct Doubt {
    pub example: Example,
    pub question: &'static str,
    pub help: String,
}

impl Customs {
    pub fn of<'a>(columns: impl IntoIterator<Item = &'a Evidence>, delimiter: Option<u8>) -> Self {
        let typed = columns.into_iter().filter(|column| column.is_typed());
        let shown = typed.filter(|column| column.ways.count_ones() == 1).fold(0, |shown, column| shown | column.ways);
        Self { shown, delimiter }
    }
}

impl Evidence {
    /// How to read the column, as `declared` if its type was given. With a doubt, only the type is of use.
    pub fn settle(&self, declared: Option<&DataType>, customs: Customs) -> (Reading, Option<Doubt>) {
        let (ways, doubt) = self.innermost().narrowed(customs, declared.is_some());
        let mark = MARKS.iter().find(|(way, ..)| ways & way != 0).map_or(DecimalMark::Point, |(_, mark, _)| *mark);
        let order = ORDERS.iter().find(|(way, _)| ways & way != 0).map_or(DateOrder::Ymd, |(_, order)| *order);
        let data_type = declared.cloned().or_else(|| self.data_type(ways)).unwrap_or(DataType::Utf8);
        let is_text = data_type == DataType::Utf8;
        let nullable = self.holds_null(is_text) || (declared.is_some() && !is_text);
        (Reading { data_type, nullable, mark, order }, doubt.filter(|_| !is_text))
    }

    fn innermost(&self) -> &Self {
        self.items.as_deref().filter(|_| self.ways == way::LIST).map_or(self, Self::innermost)
    }

    fn holds_null(&self, is_text: bool) -> bool {
        self.signs & if is_text { sign::BLANK } else { sign::BLANK | sign::MISSING } != 0
    }

    /// The column's ways, less those that the table's customs rule out.
    fn narrowed(&self, customs: Customs, is_declared: bool) -> (u16, Option<Doubt>) {
        let Some(example) = self.telling.as_ref() else { return (self.ways, None) };
        let doubt = |question, help: &str| Some(Doubt { example: example.clone(), question, help: help.into() });
        let mark_help = "say which: read_csv(path, decimal_separator = ',') or '.'; or make it text with `types`";
        // Between commas, 1,5 is as likely a pair, and 10.100.200.250 an address.
        if self.ways == way::COMMA && customs.delimiter == Some(b',') && !is_declared {
            return match self.signs & sign::FRACTION_AFTER_COMMA {
                0 => (0, None),
                _ => (self.ways, doubt("may be text, or a number with a decimal comma", mark_help)),
            };
        }
        let customary = self.ways & customs.shown;
        match self.ways {
            ways if ways.count_ones() == 1 || self.signs & sign::TWO_WAY == 0 => (ways, None),
            _ if customary.count_ones() == 1 => (customary, None),
            way::NUMBER if example.text.contains('.') && customs.delimiter != Some(b';') => (way::POINT, None),
            way::NUMBER => (self.ways, doubt("may have a decimal mark, or a mark between thousands", mark_help)),
            ways => {
                let question = match ways & way::YEAR_FIRST {
                    0 => "may have the day or the month first",
                    _ => "may have the day, the month or the year first",
                };
                (ways, doubt(question, &date_help(&example.text, ways)))
            }
        }
    }

    /// `ways` are those of the innermost values.
    fn data_type(&self, ways: u16) -> Option<DataType> {
        let shows = |sign| self.signs & sign != 0;
        if !self.is_typed() || shows(sign::CODE) {
            return None;
        }
        if let (way::LIST, Some(items)) = (self.ways, &self.items) {
            let item = if items.is_empty() { DataType::Int64 } else { items.data_type(ways)? };
            return Some(DataType::new_list(item, items.holds_null(false)));
        }
        if let Some((.., fraction)) = MARKS.iter().find(|(way, ..)| ways & way != 0) {
            let types = [(sign::BEYOND_SIGNED, DataType::Int64), (sign::BEYOND_UNSIGNED, DataType::UInt64)];
            // A whole number too long for 64 bits is an identifier, which a float would round.
            let whole = types.into_iter().find(|(beyond, _)| !shows(*beyond)).map(|(_, data_type)| data_type);
            return if shows(*fraction) { Some(DataType::Float64) } else { whole };
        }
        let unit = if shows(sign::NANOSECONDS) { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        match ways {
            way::BOOLEAN => Some(DataType::Boolean),
            way::TIME => Some(DataType::Time64(TimeUnit::Microsecond)),
            way::QUOTED => Some(DataType::Utf8),
            _ if ways & way::DATE == 0 => None,
            _ if shows(sign::CLOCK) => Some(DataType::Timestamp(unit, shows(sign::ZONE).then(|| UTC.into()))),
            _ => Some(DataType::Date32),
        }
    }
}

/// Offers a format for each of `ways`, spelt as `date` is.
fn date_help(date: &str, ways: u16) -> String {
    let separator = date.chars().find(|c| !c.is_ascii_digit()).unwrap_or('/').to_string();
    let last = date.split(|c: char| !c.is_ascii_digit()).nth(2);
    let year = if last.is_some_and(|year| year.len() == 2) { "%y" } else { "%Y" };
    let orders = [
        (way::DAY_FIRST, ["%d", "%m", year]),
        (way::MONTH_FIRST, ["%m", "%d", year]),
        (way::YEAR_FIRST, [year, "%m", "%d"]),
    ];
    let formats = orders.iter().filter(|(way, _)| ways & way != 0).map(|(_, parts)| parts.join(&separator));
    let formats: Vec<_> = formats.collect();
    format!("say which: read_csv(path, dateformat = '{}') or '{}'", formats[0], formats[1..].join("' or '"))
}
