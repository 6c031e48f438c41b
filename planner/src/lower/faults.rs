//! Operations that can fail.
//!
//! A fault travels up with its value, as the condition under which computing the value went wrong. Each CASE arm,
//! filter and index on the way narrows the condition, and it becomes a check only where the value leaves the program.
//! So an expression is lowered once, however many guards it stands under, and hoisting it raises nothing new.

use std::rc::Rc;

use segfuse_ir::{DomainId, Error, ErrorKind, Op, Reducer, Value};

use super::Lowering;
use crate::expr::ExprId;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub expr: ExprId,
    pub message: Rc<str>,
}

#[derive(Clone)]
pub struct Fault {
    pub cause: Cause,
    pub failed: Value,
}

impl Lowering {
    pub fn fail_if(&self, failed: Value, expr: ExprId, message: impl FnOnce() -> String) {
        if failed != self.never {
            self.pending.borrow_mut().push(Fault { cause: Cause { expr, message: message().into() }, failed });
        }
    }

    pub fn throw(&self, faults: impl IntoIterator<Item = Fault>) {
        self.pending.borrow_mut().extend(faults.into_iter().filter(|fault| fault.failed != self.never));
    }

    /// What `lower` gives, with its faults: one for each cause, and those of operands first.
    pub fn catch<T>(&self, lower: impl FnOnce() -> T) -> (T, Vec<Fault>) {
        let start = self.pending.borrow().len();
        let result = lower();
        let mut faults = self.pending.borrow_mut().split_off(start);
        faults.sort_by(|a, b| a.cause.cmp(&b.cause));
        faults.dedup_by(|later, first| {
            let is_same = later.cause == first.cause;
            if is_same {
                first.failed = self.or(first.failed, later.failed);
            }
            is_same
        });
        (result, faults)
    }

    /// Lowers what can fail only where `guard` holds.
    pub fn guarded<T>(&self, guard: Value, lower: impl FnOnce() -> T) -> T {
        self.rethrowing(|failed| self.and(guard, failed), lower)
    }

    /// Lowers what fails for a segment if it does for any element of `domain`.
    pub fn for_each_element<T>(&self, domain: DomainId, lower: impl FnOnce() -> T) -> T {
        let anywhere = |failed| match self.is_per_element(failed) {
            true => self.reduce(domain, Reducer::Max, failed, self.always),
            false => self.and(failed, self.gt(self.domain_len(domain), 0)),
        };
        self.rethrowing(anywhere, lower)
    }

    /// Lowers a second reading of elements whose faults the first has thrown.
    pub fn reread<T>(&self, lower: impl FnOnce() -> T) -> T {
        self.catch(lower).0
    }

    fn rethrowing<T>(&self, narrow: impl Fn(Value) -> Value, lower: impl FnOnce() -> T) -> T {
        let (result, faults) = self.catch(lower);
        self.throw(faults.into_iter().map(|fault| Fault { failed: narrow(fault.failed), ..fault }));
        result
    }

    /// `value`, with a check for each fault where `guard` holds.
    pub fn raise(&self, value: Value, faults: &[Fault], guard: Value) -> Value {
        faults.iter().fold(value, |value, Fault { cause, failed }| {
            let error = Error::new(ErrorKind::Compute, &*cause.message).at(&self.exprs[cause.expr].place);
            let failed = self.and(guard, *failed);
            self.builder.borrow_mut().check(value, failed, error)
        })
    }

    /// `mask`, in a form that guards even a segment value's fault by there being an element.
    pub fn for_elements(&self, domain: DomainId, mask: Value) -> Value {
        if self.is_per_element(mask) { mask } else { self.and(mask, self.ge(self.op(Op::Position(domain)), 0)) }
    }
}
