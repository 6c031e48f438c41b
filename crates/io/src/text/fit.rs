//! Fits a table to a terminal, and counts what it leaves out.

use std::io::{self, Write};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use segfuse_ir::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::table::{self, Column, Tone};
use super::values::Speller;
use super::{count, grouped};

/// Narrower than this, text says too little, and whole columns are left out instead.
const LEAST_CUT_WIDTH: usize = 24;
/// The bar and the spaces that each column adds.
const MARGIN: usize = 3;

/// The room that a table has.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub width: usize,
    pub rows: usize,
    pub in_colour: bool,
}

/// A value before it is cut.
enum Whole {
    Plain(String, Tone),
    /// The first items of a list, and how many it has.
    List(Vec<String>, usize),
}

struct Draft {
    head: [Whole; 2],
    cells: Vec<Whole>,
    is_numeric: bool,
    /// The widths that it would like, and that it can do with.
    wanted: usize,
    least: usize,
}

impl Screen {
    /// Prints the first and last rows, with each column's type under its name.
    pub fn write(
        self,
        out: &mut dyn Write,
        schema: &SchemaRef,
        batches: &[RecordBatch],
        type_name: fn(&DataType) -> String,
    ) -> io::Result<()> {
        let total: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let (top, bottom) = if total > self.rows { (self.rows.div_ceil(2), self.rows / 2) } else { (total, 0) };
        let drafts = schema.fields().iter().enumerate().map(|(column, field)| {
            let mut cells = self.cells(batches, column, 0..top)?;
            cells.extend((top < total).then(|| Whole::Plain("⋮".into(), Tone::Faint)));
            cells.extend(self.cells(batches, column, total - bottom..total)?);
            let head = [(field.name().clone(), Tone::Name), (type_name(field.data_type()), Tone::Faint)];
            Ok(Draft::new(head.map(|(text, tone)| Whole::Plain(printable(&text), tone)), cells, field.data_type()))
        });
        let mut drafts = drafts.collect::<io::Result<Vec<_>>>()?;
        let (all, gap) = (drafts.len(), self.drop_middle(&mut drafts));
        let room = self.width.saturating_sub(1 + gap.map_or(0, |_| 1 + MARGIN));
        let width_at =
            |draft: &Draft, cap: usize| draft.wanted.min(cap.max(draft.least)).min(room.saturating_sub(MARGIN));
        let fits = |cap: &usize| drafts.iter().map(|draft| width_at(draft, *cap) + MARGIN).sum::<usize>() <= room;
        let cap = (0..=self.width).rev().find(fits).unwrap_or(0);
        let mut columns: Vec<_> = drafts.iter().map(|draft| draft.cut(width_at(draft, cap))).collect();
        if let Some(gap) = gap {
            let dots = |lines| vec![("…".to_owned(), Tone::Faint); lines];
            columns.insert(gap, Column { head: dots(2), cells: dots(columns[0].cells.len()), is_numeric: false });
        }
        table::draw(out, &columns, self.in_colour)?;

        let tally = |all, shown, noun| match shown < all {
            true => format!("{} ({} shown)", count(all, noun), grouped(shown)),
            false => count(all, noun),
        };
        let rows = tally(total, top + bottom, "row");
        match gap {
            Some(_) => writeln!(out, "{rows}, {}", tally(all, drafts.len(), "column")),
            None if total != 1 => writeln!(out, "{rows}"),
            None => Ok(()),
        }
    }

    /// One value, cut to the screen's width.
    pub fn value(self, column: &dyn Array, row: usize) -> io::Result<String> {
        Ok(self.whole(column, row)?.within(self.width).0)
    }

    fn cells(self, batches: &[RecordBatch], column: usize, rows: std::ops::Range<usize>) -> io::Result<Vec<Whole>> {
        let (mut cells, mut start) = (vec![], 0);
        for batch in batches {
            for row in rows.start.max(start)..rows.end.min(start + batch.num_rows()) {
                cells.push(self.whole(batch.column(column), row - start)?);
            }
            start += batch.num_rows();
        }
        Ok(cells)
    }

    fn whole(self, column: &dyn Array, row: usize) -> io::Result<Whole> {
        let Some(items) = column.as_list_opt::<i32>().filter(|lists| lists.is_valid(row)).map(|it| it.value(row))
        else {
            let (text, tone) = table::cell(Speller::new(column)?.text(row)?.as_deref());
            return Ok(Whole::Plain(text, tone));
        };
        let speller = Speller::quoting(&items, true)?;
        let first = (0..items.len().min(self.width)).map(|item| Ok(table::cell(speller.text(item)?.as_deref()).0));
        Ok(Whole::List(first.collect::<io::Result<_>>()?, items.len()))
    }

    /// Keeps as many columns from both ends as fit, and gives the position of the gap.
    fn drop_middle(self, drafts: &mut Vec<Draft>) -> Option<usize> {
        let need = |draft: &Draft| draft.least + MARGIN;
        if drafts.len() <= 1 || drafts.iter().map(need).sum::<usize>() < self.width {
            return None;
        }
        let (mut left, mut right) = (1, drafts.len());
        let mut room = self.width.saturating_sub(2 + MARGIN + need(&drafts[0]));
        while left < right {
            let from_right = (left + drafts.len() - right) % 2 == 1;
            let mut sides = [from_right, !from_right].into_iter().map(|it| (it, if it { right - 1 } else { left }));
            let Some((from_right, next)) = sides.find(|(_, next)| need(&drafts[*next]) <= room) else { break };
            room -= need(&drafts[next]);
            (left, right) = if from_right { (left, next) } else { (next + 1, right) };
        }
        drafts.drain(left..right);
        Some(left)
    }
}

impl Draft {
    fn new(head: [Whole; 2], cells: Vec<Whole>, data_type: &DataType) -> Self {
        let widest = |cells: &[Whole]| cells.iter().map(|cell| cell.within(usize::MAX).0.width()).max().unwrap_or(0);
        let wanted = widest(&head).max(widest(&cells));
        // Part of a number or of a date would mislead.
        let uncut = if data_type.is_primitive() { widest(&cells) } else { 0 };
        Self { head, cells, is_numeric: data_type.is_numeric(), wanted, least: wanted.min(LEAST_CUT_WIDTH).max(uncut) }
    }

    fn cut(&self, width: usize) -> Column {
        let cut = |cells: &[Whole]| cells.iter().map(|cell| cell.within(width)).collect();
        Column { head: cut(&self.head), cells: cut(&self.cells), is_numeric: self.is_numeric }
    }
}

impl Whole {
    fn within(&self, width: usize) -> (String, Tone) {
        let (items, len) = match self {
            Self::Plain(text, tone) => return (shortened(text, width), *tone),
            Self::List(items, len) => (items, *len),
        };
        let with_first = |shown: usize| {
            let rest = (shown < len).then(|| format!("… {} more", grouped(len - shown)));
            format!("[{}]", items[..shown].iter().cloned().chain(rest).collect::<Vec<_>>().join(", "))
        };
        let mut used = 0;
        let most = items.iter().take_while(|item| {
            used += item.width() + 2;
            used <= width
        });
        let fitting = (0..=most.count()).rev().map(with_first).find(|text| text.width() <= width);
        (fitting.unwrap_or_else(|| shortened(&with_first(0), width)), Tone::Value)
    }
}

fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let kept = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used < width
    });
    kept.chain(['…']).collect()
}
