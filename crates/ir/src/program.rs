//! Segment programs: typed, straight-line SSA that runs once for each row, or *segment*, of a stage's input.
//!
//! An element value is a pure function of its position. Indexing, slicing, reversing, concatenating and ranges are
//! therefore arithmetic on positions and need no primitive, and a backend is free to recompute an element value
//! instead of storing it. Only arrays are stored.

use std::ops::Index;

use crate::{ColumnType, Error, Op, Scalar, Type};

/// Names the result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

impl Value {
    /// Where the value stands in its program; after all that it reads.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Names a domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DomainId(pub(crate) u32);

impl DomainId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The positions `0..len` in each segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Domain {
    /// Never negative, even in a segment where a check has failed.
    pub len: Value,
    /// At least `len`, and as cheap as can be: it sizes buffers and picks the segment's size class before the program
    /// runs. A plain [`Op::Span`] or a constant costs nothing; anything else may cost a pass and a wait.
    pub bound: Value,
}

/// How many of a value there are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// One, known before any row is read.
    Constant,
    /// One for each segment.
    Segment,
    /// One for each position of a domain.
    Element(DomainId),
    /// For each segment, a stored run of values that is no longer than the domain it was made from.
    Array,
    /// One, known after every row is read.
    Total,
}

/// An instruction with what follows from it.
#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub level: Level,
}

/// A segment program. A [`Builder`](crate::Builder) makes one.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The types of the input columns.
    pub columns: Vec<ColumnType>,
    pub parameters: Vec<Type>,
    /// The types of the side tables: short flat columns read by [`Op::Lookup`].
    pub tables: Vec<Type>,
    /// What each [`Op::Check`] reports.
    pub faults: Vec<Error>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) domains: Vec<Domain>,
}

impl Program {
    /// Every instruction, each after those it reads.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (Value, &Node)> + ExactSizeIterator {
        self.nodes.iter().enumerate().map(|(index, node)| (Value(index as u32), node))
    }

    pub fn domains(&self) -> impl ExactSizeIterator<Item = (DomainId, &Domain)> {
        self.domains.iter().enumerate().map(|(index, domain)| (DomainId(index as u32), domain))
    }

    /// The value of an [`Op::Const`].
    pub fn constant(&self, value: Value) -> Option<Scalar> {
        match self[value].op {
            Op::Const(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// Whether `value` is the constant `true`, as the mask of everything and the validity of what is never NULL are.
    pub fn is_true(&self, value: Value) -> bool {
        self.constant(value) == Some(Scalar::bool(true))
    }

    /// The operands of `value`, with the length and bound of the domain that it names.
    pub fn dependencies(&self, value: Value) -> Vec<Value> {
        let op = &self[value].op;
        let mut values = op.operands();
        values.extend(op.domain().into_iter().flat_map(|domain| [self[domain].len, self[domain].bound]));
        values
    }

    /// For each value, whether `roots` need it.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = Value>) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        let mut pending: Vec<_> = roots.into_iter().collect();
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut needed[value.index()], true) {
                pending.extend(self.dependencies(value));
            }
        }
        needed
    }
}

impl Index<Value> for Program {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

impl Index<DomainId> for Program {
    type Output = Domain;

    fn index(&self, domain: DomainId) -> &Domain {
        &self.domains[domain.index()]
    }
}
