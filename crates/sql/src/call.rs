//! Function calls, and the list syntax that stands for them: subscripts, dot chains, lambdas and comprehensions.

use segfuse_ir::{Error, Place, Result};
use segfuse_planner::query::{Call, Expr, ExprKind, Literal, Name};
use sqlparser::ast::{self, AccessExpr, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments};

use crate::expr::{call, literal, node, plain_call};
use crate::forms::field;
use crate::mend::OMITTED;
use crate::translator::Translator;

impl Translator<'_> {
    /// `receiver.function(...)`, or the function alone. The receiver may also be a column at the front of its name.
    pub(crate) fn function(&mut self, function: &ast::Function, receiver: Option<Expr>) -> Result<Expr> {
        let ast::Function { name, uses_odbc_syntax, parameters, args, within_group, filter, null_treatment, over } =
            function;
        let mut path = self.names(name)?;
        let name = path.pop().ok_or_else(|| Error::internal("a function has no name"))?;
        let receiver = match (receiver, path.is_empty()) {
            (receiver, true) => receiver,
            (None, false) => Some(self.column(path)?),
            (Some(whole), false) => Some(path.into_iter().fold(whole, field)),
        };
        if name.text.eq_ignore_ascii_case("columns") {
            return Err(self.unsupported("COLUMNS(...)"));
        }
        self.refuse_any(&[(*uses_odbc_syntax || *parameters != FunctionArguments::None, "this form of call")])?;
        let place = name.place.clone();
        let mut call = plain_call(name, receiver.into_iter().collect());
        let mut null_treatment = *null_treatment;
        match args {
            // `current_date` and its kin.
            FunctionArguments::None => {
                let error = self.unsupported(call.name.text.to_uppercase());
                return Err(error.with_help("a column of that name goes in double quotes"));
            }
            FunctionArguments::Subquery(_) => return Err(self.unsupported("a list made from a subquery")),
            FunctionArguments::List(list) => self.argument_list(list, &mut call, &mut null_treatment)?,
        }
        call.within_group = self.sort_keys(within_group)?;
        call.filter = self.optional(filter.as_deref())?;
        let ignore_nulls = null_treatment == Some(ast::NullTreatment::IgnoreNulls);
        match over {
            Some(over) => Ok(node(ExprKind::Over { call, ignore_nulls, window: self.over(over)? }, place)),
            None if null_treatment.is_some() => {
                Err(Error::invalid("IGNORE NULLS and RESPECT NULLS need OVER").at(&place))
            }
            None => Ok(node(ExprKind::Call(call), place)),
        }
    }

    fn argument_list(
        &mut self,
        list: &ast::FunctionArgumentList,
        call: &mut Call,
        nulls: &mut Option<ast::NullTreatment>,
    ) -> Result<()> {
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = list;
        call.distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        let is_struct = call.name.text.eq_ignore_ascii_case("struct_pack");
        call.arguments.extend(if is_struct { self.named_values(args) } else { self.arguments(args) }?);
        for clause in clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) => call.order_by = self.sort_keys(keys)?,
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => *nulls = Some(*treatment),
                FunctionArgumentClause::Where(_) => return self.refuse("WHERE among a call's arguments"),
                FunctionArgumentClause::Limit(_) => return self.refuse("LIMIT among a call's arguments"),
                _ => return self.refuse("this clause among a call's arguments"),
            }
        }
        Ok(())
    }

    pub(crate) fn arguments(&mut self, arguments: &[FunctionArg]) -> Result<Vec<Expr>> {
        let arguments = arguments.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => self.expr(expr),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => Ok(node(ExprKind::Star, self.seek(&["*"]))),
            FunctionArg::Unnamed(_) => self.refuse("this form of * as an argument"),
            FunctionArg::Named { name, .. } => {
                let name = self.name(name);
                Err(self.unsupported(format!("the named argument `{}`", name.text)))
            }
            FunctionArg::ExprNamed { .. } => self.refuse("a named argument"),
        });
        arguments.collect()
    }

    /// `root`, followed by subscripts and dotted calls.
    pub(crate) fn access(&mut self, root: &ast::Expr, chain: &[AccessExpr]) -> Result<Expr> {
        let Some((last, chain)) = chain.split_last() else { return self.expr(root) };
        if let (ast::Expr::Identifier(table), [], AccessExpr::Dot(ast::Expr::Identifier(column))) = (root, chain, last)
        {
            let parts = vec![self.name(table), self.name(column)];
            return self.column(parts);
        }
        let value = self.descend(1, |this| this.access(root, chain))?;
        match last {
            AccessExpr::Dot(ast::Expr::Function(function)) => self.function(function, Some(value)),
            AccessExpr::Dot(ast::Expr::Identifier(name)) => Ok(field(value, self.name(name))),
            AccessExpr::Dot(_) => {
                self.seek(&["."]);
                Err(self.unsupported("this kind of field"))
            }
            AccessExpr::Subscript(subscript) => self.subscript(value, subscript),
        }
    }

    fn subscript(&mut self, list: Expr, subscript: &ast::Subscript) -> Result<Expr> {
        let place = self.seek(&["["]);
        match subscript {
            ast::Subscript::Index { index } => Ok(call("list_extract", vec![list, self.expr(index)?], place)),
            ast::Subscript::Slice { lower_bound, upper_bound, stride } => {
                let upper_bound = upper_bound.as_ref().filter(|bound| !is_omitted(bound));
                let (first, last) = (self.optional(lower_bound.as_ref())?, self.optional(upper_bound)?);
                let step = self.optional(stride.as_ref())?;
                // An omitted bound is 1 or -1, whichever end the step starts from or runs to.
                let (start, end) = match &step {
                    None => (literal(Literal::Integer(1), &place), literal(Literal::Integer(-1), &place)),
                    Some(step) => {
                        let sign = call("sign", vec![step.clone()], place.clone());
                        (sign.clone(), call("-", vec![sign], place.clone()))
                    }
                };
                let arguments = [list, first.unwrap_or(start), last.unwrap_or(end)].into_iter().chain(step);
                Ok(call("list_slice", arguments.collect(), place))
            }
        }
    }

    pub(crate) fn lambda(&mut self, parameters: &[ast::LambdaFunctionParameter], body: &ast::Expr) -> Result<Expr> {
        let parameters = self.parameters(parameters)?;
        let place = self.here();
        Ok(lambda(&parameters, self.expr(body)?, &place))
    }

    fn parameters(&mut self, parameters: &[ast::LambdaFunctionParameter]) -> Result<Vec<Name>> {
        let names = parameters.iter().map(|parameter| self.name(&parameter.name)).collect();
        let is_typed = parameters.iter().any(|parameter| parameter.data_type.is_some());
        self.refuse_any(&[(is_typed, "a type on a lambda's parameter")])?;
        Ok(names)
    }

    /// Takes the form that [`COMPREHENSION`](crate::dialect::COMPREHENSION) describes.
    pub(crate) fn comprehension(&mut self, parts: &ast::Expr) -> Result<Expr> {
        let parts = if let ast::Expr::Tuple(parts) = parts { &parts[..] } else { &[] };
        let [ast::Expr::Lambda(each), list, condition @ ..] = parts else {
            return Err(Error::internal("a comprehension is malformed"));
        };
        let place = self.seek(&["["]);
        // The calls below nest four deep.
        let (body, parameters, list, condition) = self.descend(4, |this| {
            Ok((
                this.expr(&each.body)?,
                this.parameters(&each.params)?,
                this.expr(list)?,
                this.optional(condition.first())?,
            ))
        })?;
        let apply = |name, list, body| call(name, vec![list, lambda(&parameters, body, &place)], place.clone());
        Ok(match condition {
            None => apply("list_transform", list, body),
            Some(condition) if let [element] = &parameters[..] => {
                let kept = apply("list_filter", list, condition);
                let is_identity = matches!(&*body.kind, ExprKind::Column { table: None, name } if name == element);
                if is_identity { kept } else { apply("list_transform", kept, body) }
            }
            // Positions are those before filtering, so the filter comes last. CASE keeps the body from failing on the
            // elements that it drops.
            Some(condition) => {
                let when = |then, otherwise| {
                    node(ExprKind::Case { arms: vec![(condition.clone(), then)], otherwise }, place.clone())
                };
                let kept = when(literal(Literal::Bool(true), &place), Some(literal(Literal::Bool(false), &place)));
                let lists = [when(body, None), kept].map(|body| apply("list_transform", list.clone(), body));
                call("list_where", lists.into(), place)
            }
        })
    }
}

fn is_omitted(bound: &ast::Expr) -> bool {
    matches!(bound, ast::Expr::Value(value) if matches!(&value.value, ast::Value::Placeholder(name) if name == OMITTED))
}

fn lambda(parameters: &[Name], body: Expr, place: &Place) -> Expr {
    node(ExprKind::Lambda { parameters: parameters.to_vec(), body }, place.clone())
}
