//! Cuts the parts of a file into rounds, each of which is decoded at once.

use std::collections::VecDeque;

use segfuse_io::{Part, Source};

use crate::tuning::FEW_BYTES;

pub(super) fn total_bytes(parts: &[Part]) -> usize {
    parts.iter().map(|part| part.bytes).fold(0, usize::saturating_add)
}

/// At least one round. Each has at most `most` bytes, or one piece that cannot be cut.
///
/// One thread decodes a part's column from start to end, so rounds that are smaller than a part would leave the others
/// idle. With more than one of `lanes`, a round therefore holds a piece of that many parts, and rows lose their order.
pub(super) fn rounds(source: &Source, parts: Vec<Part>, most: usize, lanes: usize) -> Vec<Vec<Part>> {
    let fits = total_bytes(&parts) <= most;
    let lanes = if fits { 1 } else { lanes.min(parts.len()).min(most / FEW_BYTES).max(1) };
    // The pieces that are left of each part.
    let mut left: VecDeque<VecDeque<_>> = parts.into_iter().map(|it| source.cut(it, most / lanes).collect()).collect();
    let mut rounds = vec![];
    while !left.is_empty() || rounds.is_empty() {
        let (mut round, mut bytes, mut begun) = (vec![], 0_usize, vec![]);
        while begun.len() < lanes
            && let Some(mut pieces) = left.pop_front_if(|it| bytes == 0 || bytes.saturating_add(it[0].bytes) <= most)
        {
            bytes += pieces[0].bytes;
            round.extend(pieces.pop_front());
            begun.extend((!pieces.is_empty()).then_some(pieces));
        }
        begun.into_iter().rev().for_each(|pieces| left.push_front(pieces));
        rounds.push(round);
    }
    rounds
}
