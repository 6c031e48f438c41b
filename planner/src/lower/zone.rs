//! Time zones, as side tables of their offsets from UTC.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, Int64Array};
use chrono::{DateTime, Offset, TimeZone};
use hashbrown::HashMap;
use segfuse_ir::{Result, Scalar, Type, Value};

use super::{DAY, Lowering, SECOND, Table};
use crate::SideTable;
use crate::types::{SqlType, parse_zone};

/// Time is cut into periods of about six days, in which no zone changes its offset twice.
const PERIOD_SECONDS: i64 = 1 << 19;
/// The periods span the years 1836 to 2103, which hold every change that the zone database lists.
const PERIODS_EACH_WAY: i64 = 8_000;

/// All in microseconds.
#[derive(Clone)]
enum Offsets {
    Fixed(i64),
    /// For each period, the offset at its start, and when that of the next takes over.
    Changing {
        offsets: ArrayRef,
        changes: ArrayRef,
    },
}

impl Offsets {
    fn of(name: &Arc<str>) -> Result<Self> {
        static KNOWN: LazyLock<Mutex<HashMap<Arc<str>, Offsets>>> = LazyLock::new(Mutex::default);
        let zone = parse_zone(name)?;
        if name.starts_with(['+', '-']) || &**name == "UTC" {
            return Ok(Self::Fixed(offset_at(zone, 0)));
        }
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(known.entry(name.clone()).or_insert_with(|| Self::tabulate(zone)).clone())
    }

    fn tabulate(zone: Tz) -> Self {
        let starts = || (-PERIODS_EACH_WAY..=PERIODS_EACH_WAY + 1).map(|period| period * PERIOD_SECONDS);
        let offsets: Vec<_> = starts().map(|start| offset_at(zone, start)).collect();
        let changes = starts().zip(offsets.windows(2)).map(|(start, ends)| {
            let (mut before, mut after) = (start, start + PERIOD_SECONDS);
            while ends[0] != ends[1] && after - before > 1 {
                let middle = before.midpoint(after);
                if offset_at(zone, middle) == ends[0] { before = middle } else { after = middle }
            }
            after * SECOND as i64
        });
        let changes = Arc::new(Int64Array::from_iter_values(changes));
        Self::Changing { offsets: Arc::new(Int64Array::from(offsets)), changes }
    }
}

fn offset_at(zone: Tz, seconds: i64) -> i64 {
    let moment = DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc();
    i64::from(zone.offset_from_utc_datetime(&moment).fix().local_minus_utc()) * SECOND as i64
}

impl Lowering {
    /// What a clock in the zone of `ty` shows at an instant.
    pub fn wall_time(&self, instant: Value, ty: &SqlType) -> Value {
        self.add(instant, self.offset(instant, ty))
    }

    /// The inverse of [`Self::wall_time`]. A time that is shown twice is the later; one that is skipped moves forward.
    pub fn instant(&self, wall_time: Value, ty: &SqlType) -> Value {
        let [before, after] = [-DAY, DAY].map(|shift| self.offset(self.add(wall_time, shift), ty));
        let has_changed = self.eq(self.offset(self.sub(wall_time, after), ty), after);
        self.sub(wall_time, self.choose(has_changed, after, before))
    }

    fn offset(&self, instant: Value, ty: &SqlType) -> Value {
        let offsets = ty.zone().map(Offsets::of).transpose().unwrap_or_else(|error| {
            self.refuse(error);
            None
        });
        match offsets {
            None | Some(Offsets::Fixed(0)) => self.int(0),
            Some(Offsets::Fixed(offset)) => self.scalar(Scalar::integer(Type::I64, offset.into())),
            Some(Offsets::Changing { offsets, changes }) => {
                let entry =
                    |table, index| self.lookup(Table::Side(SideTable::Constants(table)), Type::I64, index).value;
                let length = i128::from(PERIOD_SECONDS) * SECOND;
                let reach = length * i128::from(PERIODS_EACH_WAY);
                let period = self.div(self.add(self.max(self.min(instant, reach), -reach), reach), length);
                entry(offsets, self.add(period, self.cast(Type::I64, self.ge(instant, entry(changes, period)))))
            }
        }
    }
}
