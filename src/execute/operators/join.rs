//! Joins. The left input streams past a right one that fits.

use std::sync::Arc;

use arrow::array::UInt64Array;
use segfuse_cpu::Route;
use segfuse_ir::{ColumnType, Join, Result, Type};

use super::divide::{Dealer, Division, Keyed, is_divided, joined};
use crate::execute::stages;
use crate::execute::store::Store;
use crate::execute::table::{cut, groups_within};
use crate::execute::task::{Origin, Task};
use crate::execute::{Consumer, Encoded, Execution, Flow};

impl<'a> Execution<'a> {
    /// If the right input does not fit, both are dealt. The left rows are numbered, and sorted back into order.
    pub(in crate::execute) fn join(
        &mut self,
        origin: Origin,
        join: &Join,
        left: usize,
        right: usize,
        out: &mut Consumer<'_, 'a>,
    ) -> Flow {
        let [mut lefts, mut rights] = dealers(join, 0);
        let gathered = self.gather(origin, (right, usize::MAX), &mut |this, part| Ok(this.deal(&mut rights, part)?))?;
        if let Some(right) = gathered {
            let mut task = Task::join(origin, join, right);
            return self.read(left, &mut |this, part| this.piecewise(&mut task, part, out));
        }
        let mut rows = 0;
        self.read(left, &mut |this, part| Ok(this.deal_numbered(&mut lefts, part, &mut rows)?))?;
        let number = lefts.buckets[0].types.len() - 1;
        let (join, mut store) = (Join { left: [&[number], &join.left[..]].concat(), ..join.clone() }, Store::default());
        self.join_buckets(origin, &join, [lefts.buckets, rights.buckets], 1, &mut store)?;
        let task = Task::derived(origin, stages::sort(&store.types, 1, 1, None)?);
        self.divide(&mut Keyed { task, keys: 1, division: Division::Ranges }, store, 0, out)
    }

    /// Deals `part` with a last column that counts on from `rows`.
    fn deal_numbered(&mut self, dealer: &mut Dealer, part: Encoded, rows: &mut u64) -> Result<()> {
        let types = [&part.types[..], &[ColumnType::Flat(Type::U64)]].concat();
        let most = self.budget.for_reading(part.bytes());
        cut(self.download(part)?, most).into_iter().try_for_each(|mut chunks| {
            for chunk in &mut chunks {
                chunk.columns.push(Arc::new(UInt64Array::from_iter_values(*rows..*rows + chunk.rows as u64)));
                *rows += chunk.rows as u64;
            }
            self.deal(dealer, Encoded::host(&types, chunks))
        })
    }

    /// Joins each left bucket with its right one, into `store`. They have been through `round` deals.
    fn join_buckets(
        &mut self,
        origin: Origin,
        join: &Join,
        [lefts, rights]: [Vec<Store>; 2],
        round: u64,
        store: &mut Store,
    ) -> Flow {
        let is_divided = is_divided(&rights);
        let room = self.budget.for_stage(rights.iter().map(|bucket| bucket.bytes).sum(), origin.on_gpu);
        for pairs in groups_within(lefts.into_iter().zip(rights), room, |(_, right)| right.bytes) {
            let (lefts, rights) = pairs.into_iter().unzip();
            let (left, right) = (joined(lefts), joined(rights));
            if is_divided && right.bytes > room {
                let [lefts, rights] = dealers(join, round);
                let buckets = [self.deal_all(lefts, left)?, self.deal_all(rights, right)?];
                self.join_buckets(origin, join, buckets, round + 1, store)?;
            } else {
                let mut task = Task::join(origin, join, self.load(right)?);
                self.replay(left, &mut |this, part| {
                    this.piecewise(&mut task, part, &mut |this, part| Ok(this.store(store, part)?))
                })?;
            }
        }
        Ok(())
    }
}

/// For the left and the right input.
fn dealers(join: &Join, round: u64) -> [Dealer; 2] {
    let (left, right): (Vec<_>, Vec<_>) = join.keys.iter().copied().unzip();
    [left, right].map(|columns| Dealer::new(columns, Route::Hash { round }))
}
