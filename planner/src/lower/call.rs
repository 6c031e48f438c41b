//! What an entry of the function table uses to expand a call into primitives.

use std::ops::Deref;

use segfuse_ir::{Nullable, Value};

use super::{Environment, Frame, List, Lowered, Lowering};
use crate::expr::{ExprId, Kind};
use crate::types::SqlType;

/// A call that is being lowered. Its arguments are lowered when they are asked for.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub(super) lowering: &'a Lowering,
    pub id: ExprId,
    pub(super) environment: Environment,
}

impl Deref for Call<'_> {
    type Target = Lowering;

    fn deref(&self) -> &Lowering {
        self.lowering
    }
}

impl<'a> Call<'a> {
    /// A call that is inside no lambda.
    pub fn new(lowering: &'a Lowering, id: ExprId) -> Self {
        Self { lowering, id, environment: Environment::default() }
    }

    pub fn arguments(&self) -> &'a [ExprId] {
        &self.lowering.exprs[self.id].arguments
    }

    pub fn len(&self) -> usize {
        self.arguments().len()
    }

    pub fn result_type(&self) -> &'a SqlType {
        &self.lowering.exprs[self.id].ty
    }

    /// The type of an argument, or of its items if it is a list.
    pub fn item_type(&self, index: usize) -> &'a SqlType {
        self.lowering.exprs[self.arguments()[index]].ty.item()
    }

    pub fn argument(&self, index: usize) -> Lowered {
        self.lower(self.arguments()[index], self.environment)
    }

    pub fn flat(&self, index: usize) -> Nullable {
        self.argument(index).flat()
    }

    pub fn list(&self, index: usize) -> List {
        self.argument(index).list()
    }

    /// Whether an argument reads an enclosing lambda's.
    pub fn varies(&self, index: usize) -> bool {
        self.exprs[self.arguments()[index]].facts.lambdas != 0
    }

    /// A list argument with no gaps. They are closed once for each row, unless the list itself varies.
    pub fn dense_list(&self, index: usize) -> List {
        let list = self.list(index);
        if self.varies(index) { self.dense(list) } else { self.hoisted(|| self.dense(list)) }
    }

    /// A function that is NULL if any argument is, and then does not fail.
    pub fn strict<const N: usize>(&self, function: impl FnOnce([Value; N]) -> Value) -> Lowered {
        let arguments: [Nullable; N] = std::array::from_fn(|index| self.flat(index));
        let valid = arguments.iter().fold(self.always, |valid, argument| self.and(valid, argument.valid));
        Nullable { value: self.guarded(valid, || function(arguments.map(|argument| argument.value))), valid }.into()
    }

    pub fn fail(&self, failed: Value, message: &str) {
        self.fail_if(failed, self.id, || message.into());
    }

    pub fn overflow(&self, failed: Value, operation: &str) {
        self.fail_if(failed, self.id, || format!("overflow in {operation} of {}", self.result_type().item()));
    }

    pub fn parameter_count(&self, lambda: usize) -> usize {
        match self.exprs[self.arguments()[lambda]].kind {
            Kind::Lambda { parameters, .. } => parameters,
            _ => 0,
        }
    }

    /// Applies a lambda to `values`, and to the position from one if it takes that.
    pub fn apply(&self, lambda: usize, values: &[Nullable], position: Value) -> Nullable {
        let node = &self.exprs[self.arguments()[lambda]];
        let Kind::Lambda { depth, parameters } = node.kind else { unreachable!("the binder left a lambda unbound") };
        let mut arguments = values.to_vec();
        arguments.resize_with(parameters, || self.present(self.add(position, 1)));
        let frame = self.frames.borrow().len();
        self.frames.borrow_mut().push(Frame { outer: self.environment, depth, arguments });
        self.lower(node.arguments[0], Environment(Some(frame))).flat()
    }
}
