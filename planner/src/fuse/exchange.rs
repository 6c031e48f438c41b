//! Hands rows from one piece of a split query to another: a stage stores them, and a scan reads them as Arrow values.
//! Faults that have yet to be raised travel along, as they do between any two stages.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use hashbrown::HashMap;
use segfuse_ir::{Error, Output, Result, Sink};

use super::Fusion;
use super::demand::{Demand, Need, certain, split};
use super::stage::{Open, Source};
use crate::conditions::OR_ZERO;
use crate::expr::{ExprId, Kind, Node};
use crate::functions::TO_KEY;
use crate::lower::{Shape, Slot};
use crate::split::{Exchange, Route};
use crate::types::{BOOLEAN, SqlType};
use crate::{Scan, Step, Table};

/// The results of the steps that are `senders` are the table that the step `receiver` scans.
pub struct Handover {
    pub senders: Vec<usize>,
    pub receiver: usize,
    pub schema: SchemaRef,
    pub route: Route,
}

/// The name and type of a column that is handed over.
pub type Handed = (String, SqlType);

/// Whether a value means the same in another process. Keys that stand for other values do not.
pub fn is_portable(node: &Node) -> bool {
    !matches!(node.kind, Kind::Call(function) if [TO_KEY.name, OR_ZERO].contains(&function.name))
}

impl Fusion {
    /// A stage of another piece, which can compute `reads` of the rows of `stage`.
    pub(super) fn exchanged(&mut self, stage: Open, reads: &[Need], exchange: &Exchange) -> Result<Open> {
        let needs = split(&self.exprs, reads, &is_portable);
        let mut stage = self.with_rows(stage).and_then(|rows| self.with_members(rows, &needs))?;
        let route = match exchange {
            Exchange::Whole => Route::Whole,
            Exchange::Top(sort) => {
                let keys = certain(&Vec::from_iter(sort.keys.iter().map(|key| key.0)));
                let demand =
                    Demand { reads: [&needs[..], &keys].concat(), results: needs.clone(), ..Demand::default() };
                let note = format!("the first {} of these rows", sort.limit.unwrap_or(0));
                stage = self.sort(sort, &demand, stage, note).map(|top| self.open(&top))?;
                Route::Whole
            }
            Exchange::Blocks => Route::Blocks,
            Exchange::Keys(keys) => {
                let keys = split(&self.exprs, &certain(keys), &is_portable);
                Route::Keys(keys.iter().filter_map(|key| needs.iter().position(|it| it.expr == key.expr)).collect())
            }
            Exchange::States => return Err(Error::internal("only a group has states")),
        };
        let source = self.store_rows(stage, &needs)?;
        let columns = self.handed(needs.iter().map(|need| need.expr));
        self.hand_over(&[source.step], source.shapes, source.slots, columns, route)
    }

    pub(super) fn handed(&self, exprs: impl Iterator<Item = ExprId>) -> Vec<Handed> {
        exprs.map(|expr| (self.exprs.brief(expr), self.exprs[expr].ty.clone())).collect()
    }

    /// A stage of another piece on the results of `senders`. Those have `columns`, and then flags of faults.
    pub(super) fn hand_over(
        &mut self,
        senders: &[usize],
        shapes: Vec<Shape>,
        slots: HashMap<ExprId, Slot>,
        mut columns: Vec<Handed>,
        route: Route,
    ) -> Result<Open> {
        columns.resize(shapes.len(), ("fault".into(), BOOLEAN));
        // A scan would take a boxed list for a plain one, so it travels as the one item of a list.
        let boxed: Vec<_> = columns.iter().map(|(_, ty)| ty.unboxed() != *ty).collect();
        let mut source = Source { step: 0, shapes: shapes.clone(), slots: HashMap::new() };
        let mut senders = senders.to_vec();
        if boxed.contains(&true) || columns.is_empty() {
            for sender in &mut senders {
                source =
                    self.packed(&Source { step: *sender, shapes: shapes.clone(), slots: HashMap::new() }, &boxed)?;
                *sender = source.step;
            }
            columns.resize(source.shapes.len(), ("row".into(), BOOLEAN));
        }
        let field =
            |(name, ty): Handed| Field::new(name, if ty.unboxed() == ty { ty } else { ty.list() }.to_arrow(), true);
        let schema = Arc::new(Schema::new(columns.into_iter().map(field).collect::<Vec<_>>()));
        let table = Table { id: 0, name: "received".into(), schema: schema.clone(), rows: None };
        source.step = self.steps.len();
        self.steps.push(Step::Scan(Scan { table, columns: (0..source.shapes.len()).collect(), bounds: vec![] }));
        self.handovers.push(Handover { senders, receiver: source.step, schema, route });
        if boxed.contains(&true) {
            source = self.unpacked(&source, &boxed)?;
        }
        Ok(self.open(&Source { slots, ..source }))
    }

    /// With a list around each column that is `boxed`, and at least one column, since Arrow's users lose rows of none.
    fn packed(&mut self, source: &Source, boxed: &[bool]) -> Result<Source> {
        let stage = self.open(source);
        let output = |(column, is_boxed): (usize, &bool)| {
            if !is_boxed {
                return Output::Carried(column);
            }
            let handle = stage.read(column).flat();
            let (over, item) = stage.elements(&stage.list_of(1, handle, |_| handle));
            Output::List { over, item, valid: stage.always }
        };
        let any = boxed.is_empty().then(|| Output::Flat(stage.present(stage.always)));
        let (outputs, all) = (boxed.iter().enumerate().map(output).chain(any).collect(), stage.always);
        self.emit(stage, all, Sink::Rows(outputs), HashMap::new())
    }

    fn unpacked(&mut self, source: &Source, boxed: &[bool]) -> Result<Source> {
        let stage = self.open(source);
        let output = |(column, is_boxed): (usize, &bool)| match is_boxed {
            true => Output::Flat(stage.get(&stage.read(column).list(), stage.int(0))),
            false => Output::Carried(column),
        };
        let (outputs, all) = (boxed.iter().enumerate().map(output).collect(), stage.always);
        self.emit(stage, all, Sink::Rows(outputs), HashMap::new())
    }
}
