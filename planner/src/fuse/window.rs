//! Windows: a stage that partitions, then one that makes a row of each element again.

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use segfuse_ir::{Elements, GroupTop, Matches, Op, Output, Result, Sink, Type};

use super::Fusion;
use super::demand::{Demand, Need, certain, split, uncertain};
use super::stage::{Open, Rows, Source};
use crate::expr::{ExprId, Exprs};
use crate::logical::Windows;
use crate::lower::{List, Slot, Table};
use crate::types::SqlType;
use crate::window::{Partition, Sorted, Top, Way, WindowCall};
use crate::{SideTable, Step};

/// What the rows of a window operator are needed for.
struct Work<'a> {
    windows: &'a Windows,
    calls: Vec<WindowCall<'a>>,
    /// What only passes through, and perhaps the row's number. Lists go around the partition, and are joined on again.
    flat: Vec<Need>,
    lists: Vec<Need>,
}

/// The result of the stage that partitions.
struct Partitioned {
    source: Source,
    payloads: HashMap<ExprId, Slot>,
    tie_breaker: Option<ExprId>,
}

impl<'a> Work<'a> {
    fn new(exprs: &'a Exprs, node: NodeIndex, windows: &'a Windows, demand: &Demand) -> Self {
        let later = [&demand.results[..], &certain(&windows.filter)].concat();
        let parts = split(exprs, &later, &|it| it.facts.origin < Some(node) || it.is_column());
        let (own, earlier): (Vec<_>, _) = uncertain(&parts)
            .into_iter()
            .partition(|it| exprs[it.expr].facts.origin == Some(node) && it.expr != windows.row);
        let (lists, mut flat): (Vec<_>, Vec<_>) = earlier.into_iter().partition(|it| exprs[it.expr].ty.is_list());
        flat.extend(certain(&[windows.row]).into_iter().filter(|_| !lists.is_empty()));
        Self { windows, calls: own.iter().filter_map(|it| exprs.window(it.expr)).collect(), flat, lists }
    }

    fn calls(&self, way: Way) -> impl Iterator<Item = &WindowCall<'a>> {
        self.calls.iter().filter(move |call| call.way() == way)
    }

    /// The only rows that matter, if they can be told by a payload whose machine values are in its order.
    fn top(&self, exprs: &Exprs, payloads: &HashMap<ExprId, Slot>) -> Option<GroupTop> {
        let (rank, rows) = self.windows.top.filter(|_| self.calls(Way::Whole).next().is_none())?;
        let (key, direction) = *exprs.window(rank)?.order().first()?;
        let ty = &exprs[key].ty;
        let is_plain =
            *ty != SqlType::Text && !ty.is_keyed_by_text() && !matches!(ty.machine(), Type::Bool | Type::I128);
        let (payload, rows) = (payloads.get(&key).filter(|_| is_plain)?.column, rows.try_into().ok()?);
        Some(GroupTop { payload, descending: direction.descending, rows })
    }
}

/// The windows of the operator `node` that are needed.
pub fn window_calls<'a>(
    exprs: &'a Exprs,
    node: NodeIndex,
    windows: &'a Windows,
    demand: &Demand,
) -> Vec<WindowCall<'a>> {
    Work::new(exprs, node, windows, demand).calls
}

impl Partitioned {
    fn partition<'a>(&'a self, stage: &'a Open, work: &Work) -> Partition<'a> {
        Partition::new(stage, work.windows.keys.len(), &self.payloads, self.tie_breaker)
    }
}

impl Fusion {
    pub(super) fn windows(
        &mut self,
        node: NodeIndex,
        windows: &Windows,
        demand: &Demand,
        mut input: Open,
    ) -> Result<Open> {
        let exprs = self.exprs.clone();
        let work = Work::new(&exprs, node, windows, demand);
        if work.calls.is_empty() {
            windows.filter.iter().for_each(|condition| input.filter(*condition));
            input.note_filter(&windows.filter);
            return Ok(input.numbered(windows.row));
        }
        let mut lists = None;
        if !work.lists.is_empty() {
            let source = self.cut(input, &demand.reads)?;
            let columns: Vec<_> = work.lists.iter().map(|need| (need.expr, need.expr)).collect();
            lists = Some(self.side(self.open(&source).numbered(windows.row), &certain(&[windows.row]), &columns)?);
            input = self.open(&source);
        }
        let mut partitioned = self.partitioned(&work, demand, input)?;
        self.store_list_results(&work, &mut partitioned)?;

        let stage = self.open(&partitioned.source);
        let (over, frames) = provide(&stage, &work, &partitioned);
        let filters_elements =
            frames.is_empty() && (lists.is_none() || windows.filter.iter().all(|it| !exprs[*it].facts.has_lists));
        let (early, late) = windows.filter.split_at(if filters_elements { windows.filter.len() } else { 0 });
        let over = stage.filter_elements(over, early);
        stage.note_filter(early);
        if lists.is_none() && frames.is_empty() {
            return Ok(stage.expanded(over, node, &demand.results));
        }

        let mut needs = work.flat.clone();
        needs.extend(work.calls.iter().map(|call| Need { expr: call.id, certain: false }));
        let mut stage = self.each_frame(stage, over, &work, &needs, frames)?;
        if let Some(lists) = lists {
            let columns: Vec<_> = needs.iter().map(|it| (it.expr, it.expr)).collect();
            let rows = self.side(stage, &certain(&[windows.row]), &columns)?;
            stage = self.joined([&lists, &rows], Matches::Any, windows.kept, "give each row its lists back".into());
            stage.filter(windows.kept);
        }
        late.iter().for_each(|condition| stage.filter(*condition));
        stage.note_filter(late);
        Ok(stage)
    }

    fn partitioned(&mut self, work: &Work, demand: &Demand, input: Open) -> Result<Partitioned> {
        let (exprs, Windows { keys, row, tie_breaker, .. }) = (self.exprs.clone(), work.windows);
        let flat = demand.reads.iter().map(|need| need.expr).filter(|expr| !exprs[*expr].ty.is_list());
        let stage = self.without_lists(input, flat, &demand.reads)?.numbered(*row);

        // The key of a partition stands for its rows' own, unless they can be equal and yet differ, as zeros can.
        let exact = keys.iter().enumerate().filter(|(_, key)| !exprs[**key].ty.machine().is_float());
        let slots: HashMap<_, _> = exact.map(|(column, key)| (*key, Slot { column, faults: vec![] })).collect();
        let inputs: Vec<_> = work.calls.iter().flat_map(WindowCall::inputs).collect();
        let mut needs = split(&exprs, &[&certain(&inputs)[..], &work.flat].concat(), &|_| true);
        needs.retain(|need| !slots.contains_key(&need.expr));
        // Rows that tie in all that is moved cannot be told apart.
        let shows_ties =
            |call: &WindowCall| call.sees_ties() && needs.iter().any(|it| !call.parts.order.contains(&it.expr));
        let is_shuffled = !keys.is_empty() || tie_breaker != row;
        let tie_breaker = (is_shuffled && work.calls.iter().any(shows_ties)).then_some(*tie_breaker);
        // Something must be moved, to give a partition its length.
        let added = tie_breaker.or(needs.is_empty().then_some(*row)).filter(|id| needs.iter().all(|it| it.expr != *id));
        needs.extend(certain(added.as_slice()));

        let names: Vec<_> = keys.iter().map(|key| exprs.brief(*key)).collect();
        stage.note(if keys.is_empty() {
            "one partition of all rows".into()
        } else {
            format!("partition by {}", names.join(", "))
        });
        let (outputs, payloads) = stage.store(&needs, Rows::Segments);
        let values = outputs.into_iter().map(|output| match output {
            Output::Carried(column) => stage.given(stage.keep(), stage.read(column).flat()),
            Output::Flat(item) | Output::List { item, .. } => item,
        });
        let sink =
            Sink::Partition { keys: keys.iter().map(|key| stage.key(*key)).collect(), payloads: values.collect() };
        let keep = stage.keep();
        let source = self.emit(stage, keep, sink, slots)?;
        if let Step::Run(run) = &mut self.steps[source.step] {
            run.top = work.top(&exprs, &payloads);
        }
        Ok(Partitioned { source, payloads, tie_breaker })
    }

    /// A list can be repeated for each element only if it is an input column.
    fn store_list_results(&mut self, work: &Work, partitioned: &mut Partitioned) -> Result<()> {
        let calls: Vec<_> = work.calls(Way::Whole).filter(|call| self.exprs[call.id].ty.is_list()).collect();
        if calls.is_empty() {
            return Ok(());
        }
        let stage = self.open(&partitioned.source);
        calls.iter().for_each(|call| stage.provide(call.id, || partitioned.partition(&stage, work).aggregate(call)));
        let needs: Vec<_> = calls.iter().map(|call| Need { expr: call.id, certain: false }).collect();
        let ((outputs, slots), width, always) =
            (stage.store(&needs, Rows::Segments), stage.shapes().len(), stage.always);
        let outputs = (0..width).map(Output::Carried).chain(outputs).collect();
        let slots = slots.iter().map(|(id, slot)| (*id, slot.moved(|column| width + column)));
        let slots = slots.chain(partitioned.source.slots.clone()).collect();
        partitioned.source = self.emit(stage, always, Sink::Rows(outputs), slots)?;
        Ok(())
    }

    /// Makes rows of `needs`. A frame is then a run of those rows, which the next stage reads as a side table.
    fn each_frame(
        &mut self,
        stage: Open,
        over: Elements,
        work: &Work,
        needs: &[Need],
        frames: Vec<Output>,
    ) -> Result<Open> {
        let operands: Vec<_> = work.calls(Way::EachFrame).flat_map(WindowCall::operands).collect();
        let is_stored =
            |need: &&Need| !operands.contains(&need.expr) && work.calls(Way::EachFrame).all(|it| it.id != need.expr);
        let needs: Vec<_> = needs.iter().filter(is_stored).copied().chain(certain(&operands)).collect();
        let ((mut columns, slots), always) = (stage.store(&needs, Rows::Elements(over)), stage.always);
        let first = columns.len();
        columns.extend(frames);
        let source = self.emit(stage, always, Sink::Unnest { over, columns }, slots)?;

        let stage = self.open(&source);
        for (index, call) in work.calls(Way::EachFrame).enumerate() {
            let [offset, len] = [0, 1].map(|part| stage.read(first + 2 * index + part).flat().value);
            let start = stage.add(stage.op(Op::Row), offset);
            let list = |expr: ExprId| {
                let (step, column, ty) = (source.step, source.slots[&expr].column, self.exprs[expr].ty.machine());
                List::dense(stage.always, len, len, move |code, position| {
                    code.lookup(Table::Side(SideTable::Column { step, column }), ty, code.add(start, position))
                })
            };
            let shape = List::dense(stage.always, len, len, |code, position| code.present(position));
            stage.provide(call.id, || call.aggregate(&stage, shape, &[], list));
            stage.note(format!("{}, reading each frame anew", self.exprs.brief(call.id)));
        }
        Ok(stage)
    }
}

/// Gives a value to all that a partition's elements are needed for, and says in which order they become rows. For a
/// window that reads each frame anew, it gives two columns instead: how far ahead the frame starts, and its length.
fn provide(stage: &Open, work: &Work, partitioned: &Partitioned) -> (Elements, Vec<Output>) {
    let (partition, exprs) = (partitioned.partition(stage, work), &stage.exprs);
    let top =
        work.windows.top.and_then(|(rank, rows)| Some(Top { rows, peers: exprs.window(rank)?.name() != "row_number" }));
    let mut orders: Vec<Sorted> = vec![];
    for order in work.calls(Way::EachFrame).chain(work.calls(Way::Sorted)).map(WindowCall::order) {
        if orders.iter().all(|known| known.order != order) {
            orders.push(partition.sorted(&order, top));
        }
    }
    if orders.is_empty() {
        orders.push(partition.unsorted());
    }
    let rows = &orders[0];
    if let Some(Top { rows, .. }) = top {
        stage.note(format!("select each partition's top {rows}, and sort only those"));
    }

    for call in work.calls(Way::Whole).filter(|call| stage.slot(call.id).is_none()) {
        stage.provide(call.id, || partition.aggregate(call));
    }
    for (index, sorted) in orders.iter().enumerate() {
        for call in work.calls(Way::Sorted).filter(|call| call.order() == sorted.order) {
            stage
                .provide(call.id, || if index == 0 { rows.value(call) } else { sorted.value_among(rows, call) }.into());
            stage.note(exprs.brief(call.id));
        }
    }
    let frames = work.calls(Way::EachFrame).flat_map(|call| {
        let [start, end] = rows.frame(call);
        [stage.sub(start, rows.place), stage.sub(end, start)].map(|value| Output::Flat(stage.present(value)))
    });
    let frames = frames.collect();
    let mut moved: Vec<_> = partitioned.payloads.keys().copied().collect();
    moved.sort();
    moved.into_iter().for_each(|expr| stage.provide(expr, || rows.read(expr, rows.place).into()));
    (rows.all(), frames)
}
