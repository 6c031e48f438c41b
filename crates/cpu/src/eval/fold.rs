//! Sequential folds. Each step advances all segments of a run at once, in a lane for each.

use std::cmp::Reverse;

use segfuse_ir::{Elements, FoldState, Level, Program, Result, Value};

use super::Run;
use crate::data::{Buffer, Vector};

impl<'a> Run<'a> {
    /// The final value of each state.
    pub(super) fn fold(&self, over: Elements, states: &[FoldState]) -> Result<Vec<Vector<'a>>> {
        let (program, context) = (self.job.program, self.job.context);
        let (inputs, body) = split_body(program, states);
        let kept = self.kept(over)?;
        let count = |segment: usize| kept.offsets[segment + 1] - kept.offsets[segment];
        // With the longest first, the segments that are still going always fill the first lanes.
        let mut lanes: Vec<usize> = (0..self.len()).collect();
        lanes.sort_by_key(|segment| Reverse(count(*segment)));

        let inputs = inputs.into_iter().map(|input| Ok((input, self.compact(&kept, input)?)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut current: Vec<_> = states.iter().map(|state| self.get(state.initial).gather(&lanes)).collect();
        let mut finals: Vec<_> = current.iter().map(|state| Buffer::scratch(state.len * state.ty.bytes())).collect();
        let mut values = vec![None; program.nodes().len()];
        let mut addresses: Vec<usize> = lanes.iter().map(|segment| kept.offsets[*segment]).collect();
        for step in 0.. {
            context.proceed()?;
            let going = lanes[..addresses.len()].partition_point(|segment| count(*segment) > step);
            for (state, finals) in current.iter().zip(&mut finals).filter(|(state, _)| state.len > going) {
                let width = state.ty.bytes();
                state.slice(going..state.len).write(&mut finals.values_mut()[going * width..state.len * width]);
            }
            if going == 0 {
                break;
            }
            addresses.truncate(going);
            for (state, current) in states.iter().zip(&current) {
                values[state.state.index()] = Some(current.slice(0..going));
            }
            for (input, elements) in &inputs {
                let is_same = elements.is_same();
                values[input.index()] =
                    Some(if is_same { elements.slice(0..going) } else { elements.gather(&addresses) });
            }
            for value in &body {
                let owners = lanes[..going].iter().enumerate().map(|(lane, segment)| (*segment, lane..lane + 1));
                values[value.index()] = Some(self.pointwise(*value, |operand| known(&values, operand), owners)?);
            }
            current.iter_mut().zip(states).for_each(|(current, state)| *current = known(&values, state.next).clone());
            addresses.iter_mut().for_each(|address| *address += 1);
        }

        let mut lane_of = vec![0; lanes.len()];
        lanes.iter().enumerate().for_each(|(lane, segment)| lane_of[*segment] = lane);
        Ok(current.iter().zip(finals).map(|(state, finals)| Vector::owned(state.ty, finals).gather(&lane_of)).collect())
    }
}

fn known<'v, 'a>(values: &'v [Option<Vector<'a>>], value: Value) -> &'v Vector<'a> {
    values[value.index()].as_ref().expect("operands come first")
}

/// What a fold's steps read that depends on no state, and what they compute from the states, in order.
fn split_body(program: &Program, states: &[FoldState]) -> (Vec<Value>, Vec<Value>) {
    let is_element = |value: Value| matches!(program[value].level, Level::Element(_));
    let mut read: Vec<_> = states.iter().map(|state| state.next).collect();
    let (mut needed, mut stateful) = (vec![false; program.nodes().len()], vec![false; program.nodes().len()]);
    read.iter().for_each(|next| needed[next.index()] = true);
    for (value, node) in program.nodes().rev() {
        if needed[value.index()] && is_element(value) {
            node.op.operands().iter().for_each(|operand| needed[operand.index()] = true);
        }
    }
    states.iter().for_each(|state| stateful[state.state.index()] = true);
    let mut body = Vec::new();
    for (value, node) in program.nodes().filter(|(value, _)| needed[value.index()] && is_element(*value)) {
        if node.op.operands().iter().any(|operand| stateful[operand.index()]) {
            stateful[value.index()] = true;
            body.push(value);
            read.extend(node.op.operands());
        }
    }
    read.retain(|value| !stateful[value.index()] && program[*value].level != Level::Array);
    read.sort();
    read.dedup();
    (read, body)
}
