//! Partitions, totals and hash aggregates.

use segfuse_cpu::Route;
use segfuse_ir::{Nullable, Output};
use segfuse_planner::Run;

use super::divide::{Dealer, Division, Keyed};
use crate::execute::stages::{self, Merge};
use crate::execute::store::Store;
use crate::execute::task::{Task, get_or_try_insert};
use crate::execute::{Consumer, Execution, Flow};

impl<'a> Execution<'a> {
    /// Of input that does not fit, the keys and payloads are computed first, and dealt.
    pub(super) fn partition(
        &mut self,
        mut task: Task<'a>,
        run: &Run,
        keys: &[Nullable],
        payloads: &[Nullable],
        out: &mut Consumer<'_, 'a>,
    ) -> Flow {
        let (origin, columns) = (task.origin, || keys.iter().chain(payloads).copied().map(Output::Flat));
        let (mut rows, mut dealer) = (None, Dealer::new(0..keys.len(), Route::Hash { round: 0 }));
        let is_done = self.whole_or(&mut task, (run.input, usize::MAX), out, &mut |this, part| {
            let derive = || Ok(Task::derived(origin.on_cpu(), stages::rows_of(&run.stage, columns())?));
            this.piecewise(get_or_try_insert(&mut rows, derive)?, part, &mut |this, part| {
                Ok(this.deal(&mut dealer, part)?)
            })
        })?;
        if is_done {
            return Ok(());
        }
        let task = task.followed_by(stages::partition(&dealer.buckets[0].types, keys.len())?);
        self.conquer(&mut Keyed { task, keys: keys.len(), division: Division::Groups }, dealer.buckets, 1, out)
    }

    /// Input that has more than `most` bytes, or does not fit, is reduced piece by piece, and the states are merged.
    pub(super) fn reduce(&mut self, mut task: Task<'a>, run: &Run, most: usize, out: &mut Consumer<'_, 'a>) -> Flow {
        let (origin, mut halves, mut states) = (task.origin, None, Store::default());
        self.whole_or(&mut task, (run.input, most), out, &mut |this, part| {
            let derive = || Merge::of(&run.stage).map(|it| (Task::derived(origin, it.partial), it.keys, it.finish));
            let (partial, ..) = get_or_try_insert(&mut halves, derive)?;
            this.piecewise(partial, part, &mut |this, part| Ok(this.store(&mut states, part)?))
        })?;
        let Some((_, keys, finish)) = halves else { return Ok(()) };
        let task = Task::derived(origin, stages::partition(&states.types, keys)?);
        let (mut keyed, mut finish) = (Keyed { task, keys, division: Division::Groups }, Task::derived(origin, finish));
        self.divide(&mut keyed, states, 0, &mut |this, lists| this.piecewise(&mut finish, lists, out))
    }
}
