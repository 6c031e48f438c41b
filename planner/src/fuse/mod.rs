//! Fusion: turns the logical plan into steps. Operators add to an open stage until one needs a sink of its own.

mod demand;
mod exchange;
mod group;
mod join;
mod stage;
mod states;
mod unnest;
mod window;

use std::collections::BTreeMap;
use std::rc::Rc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field};
use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use segfuse_ir::{Context, Error, Result, Sink};

use self::demand::Need;
pub use self::demand::{Demand, demands, split};
pub use self::exchange::{Handover, is_portable};
pub use self::group::merges;
use self::stage::{Open, Source};
pub use self::window::window_calls;
use crate::expr::{ExprId, Exprs, Kind};
use crate::logical::{LogicalPlan, Operator, Sort};
use crate::lower::{Shape, Slot};
use crate::split::{Exchange, Exchanges};
use crate::{Options, Scan, Step, column_type};

pub fn fuse(plan: LogicalPlan, options: Options, context: Context) -> Result<Vec<Step>> {
    let demands = demands(&plan, &|_| true);
    Ok(fuse_around(plan, demands, &Exchanges::default(), options, context)?.0)
}

/// The steps of a query whose rows change hands at `exchanges`, and which of them do the handing over.
pub fn fuse_around(
    mut plan: LogicalPlan,
    demands: BTreeMap<NodeIndex, Demand>,
    exchanges: &Exchanges,
    options: Options,
    context: Context,
) -> Result<(Vec<Step>, Vec<Handover>)> {
    let mut fusion = Fusion { exprs: Rc::new(std::mem::take(&mut plan.exprs)), context, ..Fusion::default() };
    let mut open = HashMap::new();
    for (node, demand) in demands {
        let (operator, mut inputs) = (&plan.graph[node], vec![]);
        // A union, and a group by states, hand over what they make of their inputs.
        let own = exchanges.before.get(&(node, 0)).filter(|it| matches!(it, Exchange::States | Exchange::Blocks));
        for (side, input) in plan.inputs(node).into_iter().enumerate() {
            let stage = open.remove(&input).unwrap_or_else(|| fusion.open(&fusion.done[&input]));
            let stage = if matches!(operator, Operator::Group { .. }) { stage } else { fusion.with_rows(stage)? };
            let reads = demand.sides.get(side).unwrap_or(&demand.reads);
            inputs.push(match exchanges.before.get(&(node, side)).filter(|_| own.is_none()) {
                Some(exchange) => fusion.exchanged(stage, reads, exchange)?,
                None => fusion.with_members(stage, reads)?,
            });
        }
        let note = operator.describe(&fusion.exprs, Exprs::brief);
        let mut result = match operator {
            Operator::Scan { .. } | Operator::Constants { .. } => fusion.source(operator, &demand.results)?,
            Operator::Join(join) => fusion.join(join, &demand, inputs, note)?.into(),
            Operator::Union => fusion.union(&demand, inputs, own)?.into(),
            Operator::Group { keys } if own.is_some() => {
                fusion.group_by_states(keys, &demand, inputs.swap_remove(0), note)?.into()
            }
            _ => fusion.operator(node, operator, &demand, inputs.swap_remove(0), note)?,
        };
        if let Some(exchange) = exchanges.after.get(&node) {
            let stage = match result {
                Progress::Open(stage) => *stage,
                Progress::Done(source) => fusion.open(&source),
            };
            result = fusion.exchanged(stage, &demand.results, exchange)?.into();
        }
        let source = match result {
            Progress::Open(stage) if options.fuse && demand.consumers == 1 => {
                open.insert(node, *stage);
                continue;
            }
            Progress::Open(stage) => fusion.cut(*stage, &demand.results)?,
            Progress::Done(source) => source,
        };
        fusion.done.insert(node, source);
    }
    Ok((fusion.steps, fusion.handovers))
}

#[derive(Default)]
struct Fusion {
    exprs: Rc<Exprs>,
    /// Asked at each stage: a thousand stages of a thousand columns take seconds to plan.
    context: Context,
    steps: Vec<Step>,
    /// The operators whose rows are a step's result.
    done: HashMap<NodeIndex, Source>,
    handovers: Vec<Handover>,
}

enum Progress {
    Open(Box<Open>),
    Done(Source),
}

impl From<Open> for Progress {
    fn from(stage: Open) -> Self {
        Self::Open(stage.into())
    }
}

impl Fusion {
    fn operator(
        &mut self,
        node: NodeIndex,
        operator: &Operator,
        demand: &Demand,
        input: Open,
        note: String,
    ) -> Result<Progress> {
        match operator {
            Operator::Filter(conditions) => {
                conditions.iter().for_each(|condition| input.filter(*condition));
                input.note_filter(conditions);
                let row = demand
                    .results
                    .iter()
                    .find(|it| self.exprs[it.expr].kind == Kind::Column { operator: node, index: 0 });
                Ok(row.into_iter().fold(input, |input, row| input.numbered(row.expr)).into())
            }
            Operator::Group { keys } => self.group(keys, demand, input, note),
            Operator::Unnest { lists, ordinality, filter } => {
                let unnest = unnest::Unnest { node, lists, ordinality: *ordinality, filter, note };
                self.unnest(unnest, demand, input).map(Progress::from)
            }
            Operator::Window(windows) => self.windows(node, windows, demand, input).map(Progress::from),
            Operator::Sort(sort) => self.sort(sort, demand, input, note).map(Progress::Done),
            Operator::Output(_) => self.output(input, &demand.reads).map(Progress::Done),
            _ => Err(Error::internal("an operator has the wrong number of inputs")),
        }
    }

    /// Reads only the columns that are needed.
    fn source(&mut self, operator: &Operator, needs: &[Need]) -> Result<Progress> {
        let index =
            |need: &Need| if let Kind::Column { index, .. } = self.exprs[need.expr].kind { Some(index) } else { None };
        let indices: Vec<_> = needs.iter().filter_map(index).collect();
        let (shapes, step) = match operator {
            Operator::Scan { table, bounds } => {
                let shapes = indices.iter().map(|index| shape_of_field(table.schema.field(*index))).collect();
                (shapes, Step::Scan(Scan { table: table.clone(), columns: indices, bounds: bounds.clone() }))
            }
            Operator::Constants { rows, columns } => {
                let columns: Vec<_> = indices.iter().map(|index| columns[*index].clone()).collect();
                (columns.iter().map(shape_of_array).collect(), Step::Constants { rows: *rows, columns })
            }
            _ => return Err(Error::internal("an operator has no input")),
        };
        let source = Source { step: self.steps.len(), shapes, slots: plain_slots(needs.iter().map(|need| need.expr)) };
        self.steps.push(step);
        Ok(Progress::Done(source))
    }

    /// A sort only carries columns, so whatever else is needed is computed by a stage before it.
    fn sort(&mut self, sort: &Sort, demand: &Demand, mut input: Open, note: String) -> Result<Source> {
        if demand.results.iter().any(|need| input.slot(need.expr).is_none()) {
            input = self.reopen(input, &demand.reads)?;
        }
        let input = self.without_lists(input, sort.keys.iter().map(|(key, _)| *key), &demand.reads)?;
        let keys = sort.keys.iter().flat_map(|(key, direction)| {
            input.sort_keys(input.checked(*key, input.always), &self.exprs[*key].ty, *direction)
        });
        let keys = keys.collect();

        let carried = || demand.results.iter().filter_map(|need| Some((need.expr, input.slot(need.expr)?)));
        let mut columns: Vec<_> = carried().map(|(_, slot)| slot.column).collect();
        let slots = carried().enumerate().map(|(column, (expr, slot))| {
            let faults = slot.faults.iter().map(|(cause, column)| {
                columns.push(*column);
                (cause.clone(), columns.len() - 1)
            });
            (expr, Slot { column, faults: faults.collect() })
        });
        let slots = slots.collect();
        input.note(note);
        let keep = input.keep();
        self.emit(input, keep, Sink::Sort { keys, columns, offset: sort.offset, limit: sort.limit }, slots)
    }

    /// The last step must hold exactly the result's columns.
    fn output(&mut self, input: Open, columns: &[Need]) -> Result<Source> {
        let is_in_place = |(column, need): (usize, &Need)| {
            input.slot(need.expr).is_some_and(|slot| slot.column == column && slot.faults.is_empty())
        };
        let is_result = input.keep() == input.always
            && input.step + 1 == self.steps.len()
            && input.shapes().len() == columns.len()
            && columns.iter().enumerate().all(is_in_place);
        if is_result { Ok(input.source(columns)) } else { self.store_rows(input, columns) }
    }
}

fn plain_slots(exprs: impl Iterator<Item = ExprId>) -> HashMap<ExprId, Slot> {
    exprs.enumerate().map(|(column, expr)| (expr, Slot { column, faults: vec![] })).collect()
}

fn shape_of_field(field: &Field) -> Shape {
    let may_be_null = |field: &Field| field.is_nullable() || field.data_type().is_null();
    let nullable_items = match field.data_type() {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => may_be_null(item),
        _ => false,
    };
    Shape { ty: column_type(field.data_type()), nullable: may_be_null(field), nullable_items }
}

fn shape_of_array(array: &ArrayRef) -> Shape {
    let nullable_items = array.as_list_opt::<i32>().is_some_and(|list| list.values().null_count() > 0);
    Shape { ty: column_type(array.data_type()), nullable: array.null_count() > 0, nullable_items }
}
