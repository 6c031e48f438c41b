//! Binds calls, by the function table.

use segfuse_ir::{Error, Place, Result};

use super::{Arguments, Binder};
use crate::expr::{Aggregate, Direction, ExprId, Kind, Named, Over};
use crate::functions::{self, Aggregation, Bind, Definition, Expand, Function, Method};
use crate::query::{Call, Expr, ExprKind, Literal, SortKey};

/// What an aggregate's call says beside its arguments.
#[derive(Default)]
struct Modifiers {
    distinct: bool,
    filter: Option<ExprId>,
    order: Vec<(ExprId, Direction)>,
}

impl Binder<'_> {
    pub(super) fn call(&mut self, call: &Call, place: &Place) -> Result<ExprId> {
        let name = call.name.text.to_lowercase();
        let (function, is_list_form) =
            functions::find(&name).ok_or_else(|| functions::unknown(&name).at(&call.name.place))?;
        if let (Definition::Aggregate(aggregation), false) = (&function.definition, is_list_form) {
            let outside = (self.scope.keys.take(), std::mem::take(&mut self.scope.shared), self.scope.references.len());
            let result = self.group_aggregate(call, &name, function, aggregation, Over::Block, place);
            (self.scope.keys, self.scope.shared) = (outside.0, outside.1);
            self.scope.references.truncate(outside.2);
            return result;
        }
        if call.distinct || call.filter.is_some() || !call.order_by.is_empty() || !call.within_group.is_empty() {
            return Err(Error::invalid(format!(
                "DISTINCT, FILTER and ORDER BY need an aggregate, which `{name}` is not"
            )));
        }
        let values = call.arguments.iter().map(|argument| match &*argument.kind {
            ExprKind::Lambda { .. } if function.parameters.contains(&"lambda") => {
                Ok(self.plan.exprs.literal(&Literal::Null, place))
            }
            _ => self.expr(argument),
        });
        let values: Vec<_> = values.collect::<Result<_>>()?;
        if let Some(literal) = self.plan.exprs.exact_result(&name, &values) {
            return Ok(self.plan.exprs.literal(&literal, place));
        }
        Arguments::new(self, function, &name, values, call.arguments.iter().collect(), place).apply()
    }

    /// Calls a function on bound values. An aggregate takes its list form.
    pub(super) fn apply(&mut self, name: &str, values: Vec<ExprId>, place: &Place) -> Result<ExprId> {
        let (function, _) = functions::find(name).ok_or_else(|| functions::unknown(name))?;
        Arguments::new(self, function, name, values, vec![], place).apply()
    }

    pub(super) fn group_aggregate(
        &mut self,
        call: &Call,
        name: &str,
        function: &'static Function,
        aggregation: &'static Aggregation,
        over: Over,
        place: &Place,
    ) -> Result<ExprId> {
        let mut written: Vec<&Expr> = call.arguments.iter().collect();
        let (mut filters, mut order) = (Vec::from_iter(&call.filter), Vec::from_iter(&call.order_by));
        match &call.within_group[..] {
            [] if name.starts_with("percentile_") => {
                return Err(Error::invalid(format!("`{name}` needs WITHIN GROUP (ORDER BY ...)")));
            }
            [] => {}
            [key] if function.parameters.contains(&"q") || function.name() == "mode" => {
                written.insert(0, &key.expr);
                order.insert(0, key);
            }
            _ => return Err(Error::invalid("WITHIN GROUP takes one key, and goes with a percentile or mode")),
        }
        // A later sort is the more significant; an earlier filter guards the later ones.
        for argument in &mut written {
            while let ExprKind::Grouped { expr, filter, order_by } = &*argument.kind {
                filters.splice(0..0, filter);
                order.extend(order_by);
                *argument = expr;
            }
        }
        if matches!(aggregation.method, Method::Count) && matches!(written[..], [it] if *it.kind == ExprKind::Star) {
            written.clear();
        }
        let values = written.iter().map(|expr| self.aggregated(expr, over)).collect::<Result<_>>()?;
        let modifiers = self.modifiers(call.distinct, &filters, &order, over)?;
        let mut arguments = Arguments::new(self, function, name, values, written, place);
        arguments.over = over;
        arguments.aggregate(aggregation, modifiers)
    }

    fn modifiers(&mut self, distinct: bool, filters: &[&Expr], order: &[&SortKey], over: Over) -> Result<Modifiers> {
        let mut modifiers = Modifiers { distinct, ..Modifiers::default() };
        for filter in filters {
            let condition = self.aggregated(filter, over)?;
            let condition = self.plan.exprs.condition(condition, &filter.place)?;
            modifiers.filter = Some(match modifiers.filter {
                Some(earlier) => self.apply("and", vec![earlier, condition], &filter.place)?,
                None => condition,
            });
        }
        for key in order {
            let id = self.aggregated(&key.expr, over)?;
            modifiers.order.push((self.plan.exprs.comparable(id, "ordering by", &key.expr.place)?, key.direction()));
        }
        Ok(modifiers)
    }

    fn aggregated(&mut self, expr: &Expr, over: Over) -> Result<ExprId> {
        let id =
            if over == Over::Block { self.row_expr(expr, "the argument of an aggregate") } else { self.expr(expr) }?;
        match self.plan.exprs[id].facts.lambdas {
            0 => Ok(id),
            _ => Err(Error::invalid("an aggregate cannot read a lambda's argument").at(&expr.place)),
        }
    }
}

impl Arguments<'_, '_> {
    fn apply(mut self) -> Result<ExprId> {
        let function = self.function;
        match &function.definition {
            Definition::Aggregate(aggregation) => self.aggregate(aggregation, Modifiers::default()),
            Definition::Macro(expand) => self.check_count().and_then(|()| expand(&mut self)),
            Definition::Scalar { bind, expand } => self.scalar(*bind, *expand),
            Definition::Host { bind, .. } => self.scalar(*bind, |c| c.hosted()),
        }
    }

    fn scalar(mut self, bind: Bind, expand: Expand) -> Result<ExprId> {
        self.check_count()?;
        let ty = bind(&mut self)?;
        ty.check_size()?;
        Ok(self.delegated.unwrap_or_else(|| self.expanded(ty, self.expansion.unwrap_or(expand))))
    }

    fn aggregate(mut self, aggregation: &'static Aggregation, modifiers: Modifiers) -> Result<ExprId> {
        let Modifiers { distinct, filter, mut order } = modifiers;
        self.check_count()?;
        if self.values.is_empty() && (distinct || self.over == Over::Lists) {
            return Err(self.misuse(format!("`{}` needs an argument here", self.name)));
        }
        let inputs = aggregation.inputs.min(self.values.len());
        let exprs = &mut self.binder.plan.exprs;
        let own_key = self.values.first().and_then(|input| exprs.comparable(*input, "", self.place).ok());
        let takes_lists = self.over != Over::Lists && (0..inputs).any(|index| self.ty(index).is_list());
        if self.over == Over::Lists {
            (0..inputs).try_for_each(|index| self.list(index).map(drop))?;
        } else if distinct || !matches!(aggregation.method, Method::Count) {
            self.values[..inputs].iter_mut().for_each(|input| *input = self.binder.plan.exprs.boxed(*input));
        }
        if distinct {
            self.comparable(0)?;
            if inputs > 1 && matches!(aggregation.method, Method::Ordered { .. }) {
                return Err(Error::unsupported(format_args!("DISTINCT in `{}`", self.name)));
            }
            if order.iter().any(|(key, _)| Some(*key) != own_key) {
                return Err(Error::invalid("with DISTINCT, an aggregate can be ordered only by its argument"));
            }
        }
        let ty = (aggregation.bind)(&mut self).map_err(|error| match takes_lists {
            true => error.with_help(format!("`list_{}` aggregates the elements of each list", self.function.name())),
            false => error,
        })?;
        ty.check_size()?;
        let aggregation = self.variant.unwrap_or(aggregation);
        let from_top = self.function.parameters.contains(&"q")
            && order.first().is_some_and(|(key, direction)| Some(*key) == own_key && direction.descending);
        let is_ordered = matches!(aggregation.method, Method::Ordered { .. });
        order.retain(|_| is_ordered);
        let (keys, directions): (Vec<_>, _) = order.into_iter().unzip();
        let aggregate = Aggregate {
            function: Named { name: self.function.name(), definition: aggregation },
            over: self.over,
            distinct,
            filtered: filter.is_some(),
            from_top,
            order: is_ordered.then_some(directions),
        };
        self.values.extend(filter.into_iter().chain(keys));
        Ok(self.binder.plan.exprs.add(Kind::Aggregate(aggregate), self.values, ty, self.place))
    }
}
