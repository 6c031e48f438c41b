//! Moves a block's expressions onto the operators that its aggregates and unnests call for.

use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use recursive::recursive;
use segfuse_ir::{Error, Result, position_or_push};

use super::coerce::Conversion;
use super::select::Block;
use super::{Arguments, Binder};
use crate::expr::{Aggregate, ExprId, Exprs, Kind, Named, Over};
use crate::functions::{self, Definition};
use crate::logical::Operator;
use crate::query::Literal;
use crate::types::{BIGINT, SqlType};

/// The groups of one or more grouping sets.
struct Groups {
    /// Each set's operator and keys.
    sets: Vec<(NodeIndex, Vec<ExprId>)>,
    /// The only set's operator, or else the union of all.
    operator: NodeIndex,
    moved: HashMap<ExprId, ExprId>,
    /// The keys that are lists or structs written out. A cast goes into their parts, and so hides them.
    written: Vec<ExprId>,
}

/// Why an expression cannot be moved onto the groups.
enum Obstacle {
    /// The path up from a column that is neither a key nor aggregated.
    Stray(Vec<ExprId>),
    Other(Error),
}

impl Binder<'_> {
    /// Groups by each of `sets` of keys. `home` says where a column has to be, should one be left over.
    pub(super) fn group(&mut self, block: &mut Block, sets: &[Vec<ExprId>], home: &str) -> Result<()> {
        let mut groups = Groups { sets: vec![], operator: block.operator, moved: HashMap::new(), written: vec![] };
        let mut columns = HashMap::new();
        for set in sets {
            self.context.proceed()?;
            groups.operator = self.plan.add(Operator::Group { keys: vec![] }, [block.operator]);
            let (exprs, mut keys) = (&mut self.plan.exprs, vec![]);
            for &key in set {
                let stored = exprs.as_key(key, &exprs[key].place.clone())?;
                let index = position_or_push(&mut keys, stored);
                let column = exprs.column(groups.operator, index, exprs[stored].ty.clone(), exprs.brief(key).into());
                // A constant stays one, so that it can still be a quantile or a direction.
                let value =
                    if exprs[key].facts.reads_rows { exprs.restored(column, &exprs[key].ty.clone()) } else { key };
                columns.insert((groups.operator, key), value);
            }
            self.plan.graph[groups.operator] = Operator::Group { keys };
            groups.sets.push((groups.operator, set.clone()));
        }
        if sets.len() > 1 {
            let operators: Vec<_> = groups.sets.iter().map(|(operator, _)| *operator).collect();
            groups.operator = self.plan.add_over_filters(Operator::Union, &operators);
        }
        block.operator = groups.operator;

        let exprs = &mut self.plan.exprs;
        for &key in sets.iter().flatten() {
            if !groups.moved.contains_key(&key) {
                let null = exprs.add(Kind::Literal(Literal::Null), vec![], exprs[key].ty.clone(), &Default::default());
                let column =
                    groups.of_each(exprs, key, |_, operator, _| *columns.get(&(operator, key)).unwrap_or(&null));
                groups.moved.insert(key, column);
                if matches!(exprs.call(key), Some(("list_value" | "struct_pack", _))) {
                    groups.written.push(key);
                }
            }
        }
        for id in block.exprs_mut() {
            self.context.proceed()?;
            *id = groups.onto(exprs, *id).map_err(|obstacle| {
                let path = match obstacle {
                    Obstacle::Stray(path) => path,
                    Obstacle::Other(error) => return error,
                };
                let named = path.iter().rev().find_map(|id| self.scope.references.iter().find(|it| it.0 == *id));
                let name = named.map_or_else(|| exprs.brief(path[0]), |(_, name)| name.text.clone());
                let place = named.map_or(&exprs[*id].place, |(_, name)| &name.place);
                let is_argument = path.get(1).is_some_and(|outer| exprs[*outer].kind == Kind::Grouping);
                Error::invalid(format!("column `{name}` must be in {}", if is_argument { "GROUP BY" } else { home }))
                    .at(place)
            })?;
        }
        Ok(())
    }

    /// Gives all `unnest` calls of the block one operator, so that their lists are read side by side.
    pub(super) fn unnest_items(&mut self, block: &mut Block) {
        if !block.exprs_mut().any(|id| self.plan.exprs[*id].facts.has_unnest) {
            return;
        }
        self.push(block, Operator::Unnest { lists: vec![], ordinality: false, filter: vec![] });
        let (operator, mut lists, mut moved) = (block.operator, vec![], HashMap::new());
        for id in block.exprs_mut() {
            *id = self.plan.exprs.replaced(*id, &mut moved, &mut |exprs, id| match exprs[id].kind {
                Kind::Unnest => {
                    lists.push(exprs[id].arguments[0]);
                    Some(exprs.column(operator, lists.len() - 1, exprs[id].ty.clone(), exprs.brief(id).into()))
                }
                _ => (!exprs[id].facts.has_unnest).then_some(id),
            });
        }
        self.plan.graph[operator] = Operator::Unnest { lists, ordinality: false, filter: vec![] };
    }
}

impl Groups {
    /// What stands for `id`, given its `value` in the set of each operator and keys.
    fn of_each(
        &self,
        exprs: &mut Exprs,
        id: ExprId,
        value: impl Fn(&mut Exprs, NodeIndex, &[ExprId]) -> ExprId,
    ) -> ExprId {
        let values: Vec<_> = self.sets.iter().map(|(operator, keys)| value(exprs, *operator, keys)).collect();
        if let [only] = values[..] { only } else { exprs.united(self.operator, values, exprs.brief(id).into()) }
    }

    /// The written keys of which `id` could be a cast.
    fn cast_keys(&self, exprs: &mut Exprs, id: ExprId) -> Vec<(ExprId, Conversion)> {
        let alike: Vec<_> = self.written.iter().copied().filter(|key| exprs[*key].kind == exprs[id].kind).collect();
        let ty = exprs[id].ty.clone();
        let cast = |key| {
            let gives_id = |how: &Conversion| exprs.convert(key, &ty, *how, &Default::default()).ok() == Some(id);
            Some((key, [Conversion::Cast, Conversion::TryCast].into_iter().find(gives_id)?))
        };
        alike.into_iter().filter_map(cast).collect()
    }

    #[recursive]
    fn onto(&mut self, exprs: &mut Exprs, id: ExprId) -> Result<ExprId, Obstacle> {
        if let Some(moved) = self.moved.get(&id) {
            return Ok(*moved);
        }
        let arguments = exprs[id].arguments.clone();
        let result = match exprs[id].kind.clone() {
            _ if !exprs[id].facts.reads_rows => id,
            _ if exprs[id].is_column() => return Err(Obstacle::Stray(vec![id])),
            Kind::Aggregate(aggregate) if aggregate.over == Over::Block => {
                self.of_each(exprs, id, |exprs, operator, _| {
                    let aggregate = Aggregate { over: Over::Groups(operator), ..aggregate.clone() };
                    exprs.like(id, Kind::Aggregate(aggregate), arguments.clone())
                })
            }
            Kind::Grouping => {
                if let Some(stray) = arguments.iter().find(|it| self.sets.iter().all(|(_, keys)| !keys.contains(it))) {
                    return Err(Obstacle::Stray(vec![*stray, id]));
                }
                self.of_each(exprs, id, |exprs, _, keys| {
                    let bits = arguments.iter().fold(0, |bits, key| 2 * bits + i128::from(!keys.contains(key)));
                    exprs.like(id, Kind::Constant(segfuse_ir::Scalar::integer(BIGINT.machine(), bits)), vec![])
                })
            }
            _ => {
                let arguments = arguments.into_iter().map(|argument| self.onto(exprs, argument));
                let (arguments, casts) = (arguments.collect::<Result<_, _>>(), self.cast_keys(exprs, id));
                let (ty, place) = (exprs[id].ty.clone(), exprs[id].place.clone());
                // The keys are NULL in different sets, and it is not known which of them was meant.
                if self.sets.len() > 1 && casts.len() + usize::from(arguments.is_ok()) > 1 {
                    let what = "a list or struct that can be made from the keys of grouping sets in several ways";
                    return Err(Obstacle::Other(
                        Error::unsupported(what).at(&place).with_help("make it in an outer query"),
                    ));
                }
                let casts = casts.into_iter().map(|(key, how)| exprs.convert(self.moved[&key], &ty, how, &place));
                match arguments {
                    Ok(arguments) => exprs.with_arguments(id, arguments),
                    Err(Obstacle::Stray(mut path)) => {
                        path.push(id);
                        casts.reduce(Result::or).ok_or(Obstacle::Stray(path))?.map_err(Obstacle::Other)?
                    }
                    Err(other) => return Err(other),
                }
            }
        };
        self.moved.insert(id, result);
        Ok(result)
    }
}

impl Arguments<'_, '_> {
    /// Stands for a bit for each argument, which says whether the row's grouping set leaves it out.
    pub fn grouping(&mut self) -> Result<ExprId> {
        if self.len() >= i64::BITS as usize {
            return Err(self.misuse(format!("`{}` takes fewer than {} keys", self.name, i64::BITS)));
        }
        Ok(self.binder.plan.exprs.add(Kind::Grouping, self.values.clone(), BIGINT, self.place))
    }
}

impl Exprs {
    /// The aggregate `name` over the groups of `operator`, of `inputs` that need no cast.
    pub(super) fn plain_aggregate(
        &mut self,
        name: &'static str,
        operator: NodeIndex,
        inputs: Vec<ExprId>,
        ty: SqlType,
    ) -> Result<ExprId> {
        let Some(Definition::Aggregate(definition)) = functions::find(name).map(|(function, _)| &function.definition)
        else {
            return Err(Error::internal(format!("`{name}` is no aggregate")));
        };
        let place = self[inputs[0]].place.clone();
        Ok(self.add(Kind::Aggregate(Aggregate::plain(Named { name, definition }, operator)), inputs, ty, &place))
    }
}
