//! Takes the steps of a fused query apart where they hand rows over.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use hashbrown::HashMap;

use super::{Input, Piece, Route};
use crate::fuse::Handover;
use crate::{Plan, Scan, SideTable, Step};

pub fn pieces(whole: &Plan, handovers: &[Handover], in_blocks: &[usize]) -> Vec<Piece> {
    let (mut pieces, mut received) = (vec![], HashMap::new());
    for Handover { senders, receiver, schema, route } in handovers {
        let first = pieces.len();
        for sender in senders {
            let piece = piece(&whole.steps[..=*sender], schema, &received, in_blocks);
            pieces.push(Piece { route: Some(route.clone()), ..piece });
        }
        let input =
            if *route == Route::Whole { Input::Whole(first) } else { Input::Share((first..pieces.len()).collect()) };
        received.insert(*receiver, input);
    }
    pieces.push(piece(&whole.steps, &whole.schema, &received, in_blocks));
    pieces
}

/// The last of `all`, with the steps that it needs. Some scans have `received` their rows from other pieces.
fn piece(all: &[Step], schema: &SchemaRef, received: &HashMap<usize, Input>, in_blocks: &[usize]) -> Piece {
    let (mut pending, mut numbers, mut steps) = (BTreeSet::from([all.len() - 1]), vec![], vec![]);
    while let Some(number) = pending.pop_last() {
        let mut step = all[number].clone();
        pending.extend(earlier_steps(&mut step).into_iter().map(|earlier| *earlier));
        numbers.push(number);
        steps.push(step);
    }
    numbers.reverse();
    steps.reverse();

    let mut inputs = vec![];
    for (number, step) in numbers.iter().zip(&mut steps) {
        earlier_steps(step).into_iter().for_each(|earlier| *earlier = numbers.partition_point(|it| it < earlier));
        if let Step::Scan(scan) = step {
            let id = std::mem::replace(&mut scan.table.id, inputs.len());
            inputs.push(match received.get(number) {
                Some(input) => input.clone(),
                None if in_blocks.contains(&id) => {
                    narrow(scan);
                    Input::Block(scan.table.name.clone())
                }
                None => Input::Table(id),
            });
        }
    }
    Piece { plan: Plan { steps, schema: schema.clone() }, inputs, route: None }
}

/// Leaves the table only the columns that are read, so that blocks need no others.
fn narrow(scan: &mut Scan) {
    let fields: Vec<_> = scan.columns.iter().map(|column| scan.table.schema.field(*column).clone()).collect();
    (scan.columns, scan.bounds) = ((0..fields.len()).collect(), vec![]);
    scan.table.schema = Arc::new(Schema::new(fields));
}

/// Wherever `step` names another.
fn earlier_steps(step: &mut Step) -> Vec<&mut usize> {
    match step {
        Step::Scan(_) | Step::Constants { .. } => vec![],
        Step::Join { left, right, .. } => vec![left, right],
        Step::Concat { inputs } => inputs.iter_mut().collect(),
        Step::Run(run) => {
            let sides = run.tables.iter_mut().filter_map(|table| match table {
                SideTable::EarlierTextCodes { step }
                | SideTable::Computed { step, .. }
                | SideTable::Column { step, .. } => Some(step),
                _ => None,
            });
            sides.chain([&mut run.input]).collect()
        }
    }
}
