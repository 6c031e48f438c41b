//! Divides a table by its keys until each bucket fits, and runs a stage on each.

use rayon::prelude::*;
use segfuse_cpu::{BUCKETS, KeyColumns, Route};
use segfuse_ir::Result;

use crate::execute::store::Store;
use crate::execute::table::{cut, groups_within};
use crate::execute::task::{Task, get_or_try_insert};
use crate::execute::{Consumer, Encoded, Execution, Flow};
use crate::tuning::SAMPLED_KEYS;

/// A table that is being dealt into buckets. Rows keep their order within each.
pub(super) struct Dealer {
    columns: Vec<usize>,
    keys: Option<KeyColumns>,
    route: Route,
    pub buckets: Vec<Store>,
}

impl Dealer {
    pub fn new(columns: impl IntoIterator<Item = usize>, route: Route) -> Self {
        Self { columns: columns.into_iter().collect(), keys: None, route, buckets: vec![] }
    }
}

/// What a stage on buckets needs of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Division {
    /// All rows of a key are in one.
    Groups,
    /// They ascend too, and the stage is a sort that leaves out the keys.
    Ranges,
}

/// A stage that reads its keys from the first columns.
pub(super) struct Keyed<'a> {
    pub task: Task<'a>,
    pub keys: usize,
    pub division: Division,
}

impl<'a> Execution<'a> {
    pub(super) fn deal(&mut self, dealer: &mut Dealer, part: Encoded) -> Result<()> {
        let Dealer { columns, keys, route, buckets } = dealer;
        let keys = &*get_or_try_insert(keys, || KeyColumns::new(&part.types, columns))?;
        buckets.resize_with(BUCKETS, || Store::new(&part.types));
        // Dealing makes a copy, and of lists two.
        let most = self.budget.for_reading(part.bytes());
        let (pieces, budget, context) = (cut(self.download(part)?, most), &self.budget, self.context);
        self.query.settings.parallel(|| {
            pieces.into_iter().try_for_each(|piece| {
                let dealt = buckets.par_iter_mut().zip(keys.deal(&piece, route, context)?);
                dealt.try_for_each(|(bucket, chunk)| chunk.map_or(Ok(()), |chunk| bucket.push(chunk, budget)))
            })
        })
    }

    /// The buckets of `store`.
    pub(super) fn deal_all(&mut self, mut dealer: Dealer, store: Store) -> Flow<Vec<Store>> {
        self.replay(store, &mut |this, part| Ok(this.deal(&mut dealer, part)?))?;
        Ok(dealer.buckets)
    }

    /// Runs the stage on `store`, whole if it fits, and else by buckets. It has been through `round` deals.
    pub(super) fn divide(
        &mut self,
        keyed: &mut Keyed,
        mut store: Store,
        round: u64,
        out: &mut Consumer<'_, 'a>,
    ) -> Flow {
        if self.room(&keyed.task, store.bytes) == store.bytes {
            let mut parts = self.load(store)?;
            if let Some(result) = self.attempt(&mut keyed.task, &mut parts)? {
                drop(parts);
                return out(self, result);
            }
            keyed.task.shrink_below(&parts);
            store = Store::holding(parts);
        }
        let route = match keyed.division {
            Division::Groups => Route::Hash { round },
            Division::Ranges => self.ranges(&store, keyed.keys)?,
        };
        let buckets = self.deal_all(Dealer::new(0..keyed.keys, route), store)?;
        self.conquer(keyed, buckets, round + 1, out)
    }

    /// Runs the stage on `buckets`, which have been through `round` deals.
    pub(super) fn conquer(
        &mut self,
        keyed: &mut Keyed,
        buckets: Vec<Store>,
        round: u64,
        out: &mut Consumer<'_, 'a>,
    ) -> Flow {
        if is_divided(&buckets) {
            let room = self.room(&keyed.task, buckets.iter().map(|bucket| bucket.bytes).sum());
            let mut stores = groups_within(buckets, room, |bucket| bucket.bytes).into_iter().map(joined);
            return stores.try_for_each(|store| self.divide(keyed, store, round, out));
        }
        let store = joined(buckets);
        if keyed.division == Division::Ranges {
            // Rows with equal keys are in order already.
            let columns: Vec<_> = (keyed.keys..store.types.len()).collect();
            return self.replay(store, &mut |this, part| out(this, part.project(&columns)));
        }
        let result = self.insist(&mut keyed.task, self.load(store)?)?;
        out(self, result)
    }

    /// How many of `wanted` bytes `task` may take at once.
    fn room(&self, task: &Task, wanted: usize) -> usize {
        self.budget.for_stage(wanted, task.origin.on_gpu).min(task.room)
    }

    fn ranges(&mut self, store: &Store, keys: usize) -> Flow<Route> {
        let (keys, mut sample) = (KeyColumns::new(&store.types, &Vec::from_iter(0..keys))?, vec![]);
        let (stride, context) = (store.rows.div_ceil(SAMPLED_KEYS).max(1), self.context);
        self.replay(store.clone(), &mut |this, part| {
            let chunks = this.download(part)?;
            sample.extend(this.query.settings.parallel(|| keys.sample(&chunks, stride, context))?);
            Ok(())
        })?;
        Ok(Route::by_range(sample))
    }
}

/// Whether a deal has told any rows apart. If not, they most likely have one key, and another deal would be in vain.
pub(super) fn is_divided(buckets: &[Store]) -> bool {
    buckets.iter().filter(|bucket| bucket.rows > 0).count() > 1
}

/// At least one store, end to end.
pub(super) fn joined(stores: Vec<Store>) -> Store {
    let mut all = Store::new(&stores[0].types);
    stores.into_iter().for_each(|store| all.append(store));
    all
}
