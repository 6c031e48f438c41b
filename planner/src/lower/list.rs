//! Lists as functions from a position to an element. Nothing is stored until positions after a filter are observed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashMap;
use recursive::recursive;
use segfuse_ir::{DomainId, Elements, Error, Nullable, Op, Reduction, Value};

use super::{Call, Fault, Lowering};
use crate::tuning::{MAX_RECOMPUTED, MAX_UNROLLED};

#[derive(Clone)]
pub struct List {
    pub valid: Value,
    /// How many positions there are, kept or not. Zero for a NULL list.
    pub len: Value,
    /// As a domain's.
    pub bound: Value,
    /// Whether some positions may hold no element.
    pub masked: bool,
    elements: Rc<Source>,
}

#[derive(Clone, Copy)]
pub struct Element {
    pub item: Nullable,
    pub kept: Value,
}

type Reader = dyn Fn(&Lowering, Value) -> Element;

struct Source {
    read: Box<Reader>,
    known: RefCell<HashMap<Value, (Element, Vec<Fault>)>>,
}

impl List {
    pub fn dense(
        valid: Value,
        len: Value,
        bound: Value,
        item: impl Fn(&Lowering, Value) -> Nullable + 'static,
    ) -> Self {
        let read = move |code: &Lowering, position| Element { item: item(code, position), kept: code.always };
        Self { valid, len, bound, masked: false, elements: Source::new(read) }
    }

    /// A list of the same shape with other elements.
    pub fn with(&self, read: impl Fn(&Lowering, Value) -> Element + 'static) -> Self {
        Self { elements: Source::new(read), ..*self }
    }

    /// The elements of an equally long list, over this one's domain.
    pub fn reading(&self, other: Self) -> Self {
        Self { elements: other.elements, ..*self }
    }

    /// A dense list of `len` items, no longer than this one and NULL where it is.
    pub fn rearranged(&self, len: Value, item: impl Fn(&Lowering, Value) -> Nullable + 'static) -> Self {
        Self::dense(self.valid, len, self.bound, item)
    }

    /// The elements for which `keeps` holds, given each one's item and position.
    pub fn filtered(self, keeps: impl Fn(&Lowering, Nullable, Value) -> Value + 'static) -> Self {
        Self { masked: true, ..self.clone() }.with(move |code, position| {
            let Element { item, kept } = code.element(&self, position);
            let kept = code.and(kept, code.guarded(kept, || keeps(code, item, position)));
            Element { item: code.given(kept, item), kept }
        })
    }

    pub fn without_nulls(self) -> Self {
        self.filtered(|_, item, _| item.valid)
    }

    /// Each element's position in place of its item.
    pub fn positions(self) -> Self {
        self.clone().with(move |code, at| Element { item: code.present(at), ..code.element(&self, at) })
    }
}

impl Source {
    fn new(read: impl Fn(&Lowering, Value) -> Element + 'static) -> Rc<Self> {
        Rc::new(Self { read: Box::new(read), known: RefCell::default() })
    }
}

impl Call<'_> {
    /// As [`List::filtered`], in the name of this call.
    pub fn filtered(&self, list: List, keeps: impl Fn(&Call, Nullable, Value) -> Value + 'static) -> List {
        let Self { id, environment, .. } = *self;
        list.filtered(move |lowering, item, position| keeps(&Call { lowering, id, environment }, item, position))
    }

    /// The list of what `item` makes of each element's item and position.
    pub fn map(&self, list: List, item: impl Fn(&Call, Nullable, Value) -> Nullable + 'static) -> List {
        let Self { id, environment, .. } = *self;
        list.clone().with(move |lowering, position| {
            let (call, element) = (Call { lowering, id, environment }, lowering.element(&list, position));
            Element { item: call.guarded(element.kept, || item(&call, element.item, position)), ..element }
        })
    }
}

impl Lowering {
    /// The caller guards this by the position's being in range.
    #[recursive]
    pub fn element(&self, list: &List, position: Value) -> Element {
        let Source { read, known } = &*list.elements;
        let outcome = known.borrow().get(&position).cloned();
        let (element, faults) = outcome.unwrap_or_else(|| {
            let outcome = self.catch(|| read(self, position));
            known.borrow_mut().insert(position, outcome.clone());
            outcome
        });
        self.throw(faults);
        element
    }

    /// The item of a dense list, or NULL if `position` is out of range.
    pub fn get(&self, list: &List, position: Value) -> Nullable {
        let inside = self.and(self.ge(position, 0), self.lt(position, list.len));
        let item = self.guarded(inside, || self.element(list, position)).item;
        Nullable { valid: self.and(inside, item.valid), ..item }
    }

    /// The domain of a list's positions, and the position.
    pub fn domain_of(&self, len: Value, bound: Value) -> (DomainId, Value) {
        if let Some(id) = self.dependent.get() {
            let error = Error::unsupported("a call that walks a list for each argument of an outer lambda");
            self.refuse(error.with_help("unnest the outer list first").at(&self.exprs[id].place));
        }
        let domain = self.builder.borrow_mut().domain(len, bound);
        (domain, self.op(Op::Position(domain)))
    }

    /// Walks a list: lowers `visit` on its kept elements, their items and their positions.
    pub fn walk<T>(&self, list: &List, visit: impl FnOnce(Elements, Nullable, Value) -> T) -> T {
        let (domain, position) = self.domain_of(list.len, list.bound);
        self.for_each_element(domain, || {
            let Element { item, kept } = self.element(list, position);
            self.guarded(kept, || visit(Elements { domain, mask: kept }, item, position))
        })
    }

    pub fn elements(&self, list: &List) -> (Elements, Nullable) {
        self.walk(list, |over, item, _| (over, item))
    }

    /// Walks the items that are not NULL.
    pub fn values(&self, list: &List) -> (Elements, Value) {
        let (over, item) = self.elements(list);
        (Elements { mask: self.and(over.mask, item.valid), ..over }, item.value)
    }

    pub fn count(&self, over: Elements) -> Value {
        self.op(Op::Reduce(over.domain, Reduction::count(over.mask)))
    }

    /// The length of an array that was made of `over`.
    pub fn array_len(&self, array: Value, over: Elements) -> Value {
        if over.mask == self.always { self.domain_len(over.domain) } else { self.op(Op::Count(array)) }
    }

    /// How many elements a list has.
    pub fn length(&self, list: &List) -> Value {
        if list.masked { self.count(self.elements(list).0) } else { list.len }
    }

    /// Every element of a list whose length is a small constant.
    pub fn unrolled(&self, list: &List) -> Option<Vec<Element>> {
        let len = self.builder.borrow().constant(list.len)?.to_i128();
        (len <= MAX_UNROLLED).then(|| (0..len).map(|position| self.element(list, self.int(position))).collect())
    }

    /// Lets a call that reads a lambda's argument walk a list that reads none.
    pub fn hoisted<T>(&self, lower: impl FnOnce() -> T) -> T {
        let dependent = self.dependent.take();
        let result = lower();
        self.dependent.set(dependent);
        result
    }

    /// The same elements with no gaps between them.
    pub fn dense(&self, list: List) -> List {
        if !list.masked {
            return list;
        }
        let (over, item, position) = self.walk(&list, |over, item, position| (over, item, position));
        if over.mask == self.always {
            return List { masked: false, ..list };
        }
        let holds_values = item.valid == self.always && self.parts(item.value).is_none();
        let array = self.op(Op::Compact { over, value: if holds_values { item.value } else { position } });
        list.clone().rearranged(self.op(Op::Count(array)), move |code, position| match holds_values {
            true => code.present(code.at(array, position)),
            false => code.reread(|| code.element(&list, code.at(array, position))).item,
        })
    }

    /// The same list, but stored once it has been read at many positions. A chain of lists that each read the one
    /// before at two positions would otherwise double at every link.
    pub(super) fn stored_if_popular(&self, list: List) -> List {
        let reads = Cell::new(0);
        list.clone().with(move |code, position| {
            reads.set(reads.get() + 1);
            if reads.get() <= MAX_RECOMPUTED {
                return code.element(&list, position);
            }
            let domain = code.builder.borrow_mut().domain(list.len, list.bound);
            let (Element { item, kept }, faults) = code.catch(|| code.element(&list, code.op(Op::Position(domain))));
            let over = Elements { domain, mask: code.always };
            let load = |value| match code.is_per_element(value) {
                true => code.at(code.op(Op::Compact { over, value }), position),
                false => value,
            };
            code.throw(faults.into_iter().map(|fault| Fault { failed: load(fault.failed), ..fault }));
            Element { item: Nullable { value: load(item.value), valid: load(item.valid) }, kept: load(kept) }
        })
    }

    /// `len` elements of a dense list, from `start`.
    pub fn part(&self, list: List, start: Value, len: Value) -> List {
        list.clone().rearranged(len, move |code, position| code.element(&list, code.add(start, position)).item)
    }

    /// A list of `count` items, each lowered by `item` from its number.
    pub fn list_of(&self, count: usize, null: Nullable, item: impl Fn(usize) -> Nullable) -> List {
        let items: Vec<_> = (0..count).map(item).collect();
        let len = self.int(count as i128);
        List::dense(self.always, len, len, move |code, position| {
            let known = code.builder.borrow().constant(position);
            if let Some(item) = known.and_then(|position| items.get(position.to_i128() as usize)) {
                return *item;
            }
            let mut rest = items.iter().copied().enumerate().rev();
            let last = rest.next().map_or(null, |(_, item)| item);
            rest.fold(last, |later, (index, item)| code.choose_nullable(code.eq(position, index as i128), item, later))
        })
    }

    /// The elements of `first`, then those of `second`. A NULL list has none.
    pub fn concatenated(&self, first: List, second: List) -> List {
        let (len, bound) = (self.add(first.len, second.len), self.add(first.bound, second.bound));
        let masked = first.masked || second.masked;
        List { valid: self.always, len, bound, masked, ..first.clone() }.with(move |code, position| {
            let later = code.sub(position, first.len);
            code.choose_element(code.lt(position, first.len), (&first, position), (&second, later))
        })
    }

    pub(super) fn list_only_if(&self, condition: Value, list: List) -> List {
        let len = self.choose(self.assuming(list.valid, condition), list.len, 0);
        List { valid: self.and(list.valid, condition), len, ..list }
    }

    pub(super) fn choose_list(&self, condition: Value, then: List, otherwise: List) -> List {
        let shape = List {
            valid: self.choose(condition, then.valid, otherwise.valid),
            len: self.choose(condition, then.len, otherwise.len),
            bound: self.max(then.bound, otherwise.bound),
            masked: then.masked || otherwise.masked,
            ..then.clone()
        };
        shape.with(move |code, position| code.choose_element(condition, (&then, position), (&otherwise, position)))
    }

    fn choose_element(&self, condition: Value, then: (&List, Value), otherwise: (&List, Value)) -> Element {
        let then = self.guarded(condition, || self.element(then.0, then.1));
        let otherwise = self.guarded(self.not(condition), || self.element(otherwise.0, otherwise.1));
        Element {
            item: self.choose_nullable(condition, then.item, otherwise.item),
            kept: self.choose(condition, then.kept, otherwise.kept),
        }
    }
}
