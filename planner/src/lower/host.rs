//! Brings what the host computes into a program, always as a side table.
//!
//! A formula of one text or one nested value is worked out for every code or handle there is, and the program reads the
//! entry of its own. Any other needs the rows' values: a helper stage on the same input stores them, the host makes a
//! result of each, and the program reads the entry of its row.

use std::sync::Arc;

use arrow::array::new_empty_array;
use hashbrown::HashMap;
use petgraph::graph::NodeIndex;
use recursive::recursive;
use segfuse_ir::{Elements, Error, Level, Nullable, Op, Output, Result, Sink, Stage, Type, Value};

use super::{Call, List, Lowered, Lowering, Table};
use crate::expr::{ExprId, Named};
use crate::functions::{Formula, Kernel, field_position, kernel_of};
use crate::types::SqlType;
use crate::{Encoding, Run, SideTable, Step};

/// A formula under construction, with the values of its inputs.
#[derive(Default)]
struct Draft {
    formula: Formula,
    inputs: Vec<Lowered>,
    terms: HashMap<ExprId, usize>,
}

impl Call<'_> {
    /// Expands a call that has a kernel. Kernels among its arguments join the same formula.
    pub fn hosted(&self) -> Lowered {
        if let Some(field) = self.packed_field(self.id) {
            return field.into();
        }
        let mut draft = Draft::default();
        let Some((kernel, failure)) = kernel_of(&self.exprs, self.id) else { unreachable!("a call has no kernel") };
        self.draft_call(&mut draft, self.id, kernel);
        let result = self.mapped_or_computed(draft.formula, &draft.inputs, self.id);
        let Some(message) = failure else { return result.into() };
        let valid = (0..self.len()).fold(self.always, |valid, index| self.and(valid, self.argument(index).valid()));
        self.fail(self.and(valid, self.not(result.valid)), &message);
        Nullable { valid, ..result }.into()
    }

    fn draft_call(&self, draft: &mut Draft, id: ExprId, kernel: Named<Kernel>) -> usize {
        let arguments = self.exprs[id].arguments.iter().map(|argument| self.draft(draft, *argument)).collect();
        draft.formula.call(kernel, arguments, self.exprs[id].ty.to_arrow())
    }

    #[recursive]
    fn draft(&self, draft: &mut Draft, id: ExprId) -> usize {
        if let Some(term) = draft.terms.get(&id) {
            return *term;
        }
        let ty = &self.exprs[id].ty;
        let is_computed_here = self.slot(id).is_none() && self.packed_field(id).is_none();
        let term = match (self.exprs.array(&[id], ty), kernel_of(&self.exprs, id)) {
            (Some(constant), _) => draft.formula.constant(constant),
            (_, Some((kernel, None))) if is_computed_here => self.draft_call(draft, id, kernel),
            _ => {
                draft.inputs.push(self.lower(id, self.environment));
                draft.formula.input(ty.to_arrow())
            }
        };
        draft.terms.insert(id, term);
        term
    }

    /// A field of a struct that this very program put together, which then need not exist.
    fn packed_field(&self, id: ExprId) -> Option<Nullable> {
        let ("struct_extract", &[whole, key]) = self.exprs.call(id).filter(|_| self.slot(id).is_none())? else {
            return None;
        };
        let position = field_position(&self.exprs, whole, key)?;
        let whole = self.lower(whole, self.environment).flat();
        let field = self.parts(whole.value)?[position];
        Some(Nullable { valid: self.and(whole.valid, field.valid), ..field })
    }
}

impl Lowering {
    /// Notes that `whole` was put together of `parts`.
    pub fn remember_parts(&self, whole: Value, parts: Vec<Nullable>) {
        self.packed.borrow_mut().insert(whole, parts);
    }

    pub fn parts(&self, whole: Value) -> Option<Vec<Nullable>> {
        self.packed.borrow().get(&whole).cloned()
    }

    /// The value of a formula that is NULL if an input is. It is a part of the expression `owner`, if there is one.
    pub fn mapped_or_computed(
        &self,
        formula: Formula,
        inputs: &[Lowered],
        owner: impl Into<Option<ExprId>>,
    ) -> Nullable {
        let owner = owner.into();
        let ([Lowered::Flat(input)], [source]) = (inputs, formula.inputs()) else {
            return self.computed(formula, inputs, owner);
        };
        // A table of the dictionary leaves out the text that such tables make for its own stage.
        let is_covered = match Encoding::of(source) {
            Encoding::Native(_) => false,
            Encoding::Handle => true,
            Encoding::Text => {
                !self.reads_state(&[input.value]) && self.last_table(input.value, Table::maps_text_to_text).is_none()
            }
        };
        if !is_covered {
            return self.computed(formula, inputs, owner);
        }
        let ty = Encoding::of(&formula.result()).machine_type();
        let table = SideTable::Mapped { formula: Arc::new(formula), level: 0 };
        let entry = self.entry(table, ty, input.value, self.cast(Type::I64, input.value));
        Nullable { valid: self.and(input.valid, entry.valid), ..entry }
    }

    /// An entry of a table that must be made after whichever makes the code or handle `key`.
    fn entry(&self, table: SideTable, ty: Type, key: Value, index: Value) -> Nullable {
        let after = self.last_table(key, |table| matches!(table, Table::Derived { .. }));
        self.lookup(Table::Derived { table, after }, ty, index)
    }

    /// The last of the side tables behind `value` that `counts`.
    fn last_table(&self, value: Value, counts: impl Fn(&Table) -> bool) -> Option<usize> {
        let (builder, tables) = (self.builder.borrow(), self.tables.borrow());
        let needed = builder.needed_by([value]);
        let read = builder.nodes().filter_map(|(value, node)| match node.op {
            Op::Lookup { table, .. } if needed[value.index()] => Some(table),
            _ => None,
        });
        read.filter(|table| counts(&tables[*table])).max()
    }

    /// Whether any of `values` changes with the steps of a fold that it is part of.
    fn reads_state(&self, values: &[Value]) -> bool {
        let builder = self.builder.borrow();
        let mut reads: Vec<bool> = vec![];
        for (_, node) in builder.nodes() {
            let inherits = || node.op.operands().iter().any(|operand| reads[operand.index()]);
            reads.push(matches!(node.level, Level::Element(_)) && (matches!(node.op, Op::State { .. }) || inherits()));
        }
        values.iter().any(|value| reads[value.index()])
    }

    /// The value of any formula, by way of a helper stage.
    pub fn computed(&self, formula: Formula, inputs: &[Lowered], owner: Option<ExprId>) -> Nullable {
        let ty = Encoding::of(&formula.result()).machine_type();
        if inputs.is_empty() {
            let value = formula.evaluate(&[], &Default::default()).unwrap_or_else(|error| {
                self.refuse(error);
                new_empty_array(&formula.result())
            });
            return self.lookup(Table::Side(SideTable::Constants(value)), ty, self.int(0));
        }
        let what = owner.map_or_else(|| "a key to order by".into(), |id| self.exprs.brief(id));
        let flats: Vec<_> = inputs
            .iter()
            .filter_map(|input| if let Lowered::Flat(flat) = input { Some(*flat) } else { None })
            .collect();
        let values: Vec<_> = flats.iter().flat_map(|flat| [flat.value, flat.valid]).collect();
        if self.reads_state(&values) {
            let error = Error::unsupported(format_args!("`{what}` on the value so far of list_reduce"));
            self.refuse(owner.iter().fold(error, |error, id| error.at(&self.exprs[*id].place)));
        }
        let levels: Vec<_> = values.iter().map(|value| self.builder.borrow()[*value].level).collect();
        let domain = levels.iter().find_map(|level| if let Level::Element(it) = level { Some(*it) } else { None });
        let request = |formula, sink, ty, index| {
            self.lookup(Table::Computed { formula: Arc::new(formula), sink, what: what.clone() }, ty, index)
        };
        let kept = |flat: &Nullable| Nullable { valid: self.and(self.keep(), flat.valid), ..*flat };
        if let Some(domain) = domain {
            let over = Elements { domain, mask: self.always };
            let lists = flats.iter().map(|flat| Output::List { over, item: kept(flat), valid: self.always });
            let formula = formula.for_each_item();
            let list_type = SqlType::of(&formula.result());
            let results = request(formula, Sink::Rows(lists.collect()), Type::U64, self.op(Op::Row));
            return self.element(&self.unboxed(results, &list_type), self.op(Op::Position(domain))).item;
        }
        if flats.len() == inputs.len() && !levels.contains(&Level::Segment) {
            return request(formula, Sink::Total(flats), ty, self.int(0));
        }
        let columns = inputs.iter().map(|input| match input {
            Lowered::Flat(flat) => Output::Flat(kept(flat)),
            Lowered::List(list) => {
                let (over, item) = self.elements(list);
                Output::List { over, item, valid: self.and(self.keep(), list.valid) }
            }
        });
        request(formula, Sink::Rows(columns.collect()), ty, self.op(Op::Row))
    }

    /// The list of type `ty` that a handle stands for.
    pub fn unboxed(&self, handle: Nullable, ty: &SqlType) -> List {
        let (data_type, item, index) = (ty.to_arrow(), ty.machine(), self.cast(Type::I64, handle.value));
        let [start, end] = [index, self.add(index, 1)]
            .map(|index| self.entry(SideTable::ListStarts(data_type.clone()), Type::I64, handle.value, index).value);
        let len = self.choose(self.and(self.keep(), handle.valid), self.max(self.sub(end, start), 0), 0);
        List::dense(handle.valid, len, len, move |code, position| {
            code.entry(SideTable::ListItems(data_type.clone()), item, handle.value, code.add(start, position))
        })
    }

    /// The side tables of `stage`, which this program became and which reads the step `input`. Its helper stages join
    /// `steps`. `subquery` gives the step of an output operator.
    pub fn side_tables(
        &self,
        stage: &Stage,
        input: usize,
        steps: &mut Vec<Step>,
        subquery: &dyn Fn(NodeIndex) -> Option<usize>,
    ) -> Result<Vec<SideTable>> {
        let level = steps.len();
        Finish { lowering: self, input, level, steps, subquery, helpers: HashMap::new() }.tables(stage)
    }
}

struct Finish<'a> {
    lowering: &'a Lowering,
    input: usize,
    level: usize,
    steps: &'a mut Vec<Step>,
    subquery: &'a dyn Fn(NodeIndex) -> Option<usize>,
    /// The step that stores each sink.
    helpers: HashMap<Sink, usize>,
}

impl Finish<'_> {
    /// A table that the stage does not read is left empty.
    #[recursive]
    fn tables(&mut self, stage: &Stage) -> Result<Vec<SideTable>> {
        let empty = |ty: &Type| SideTable::Constants(new_empty_array(&ty.to_arrow()));
        let mut tables: Vec<_> = stage.program.tables.iter().map(empty).collect();
        let (lowering, level) = (self.lowering, self.level);
        for (_, node) in stage.program.nodes() {
            let Op::Lookup { table: index, .. } = node.op else { continue };
            tables[index] = match &lowering.tables.borrow()[index] {
                Table::Derived { table: SideTable::Mapped { formula, .. }, .. } => {
                    SideTable::Mapped { formula: formula.clone(), level }
                }
                Table::Side(table) | Table::Derived { table, .. } => table.clone(),
                Table::Subquery(output) => {
                    let step = (self.subquery)(*output);
                    let step = step.ok_or_else(|| Error::internal("a subquery is read before it has run"))?;
                    SideTable::Column { step, column: 0 }
                }
                Table::Computed { formula, sink, what } => {
                    SideTable::Computed { step: self.helper(sink, what)?, formula: formula.clone() }
                }
            };
        }
        Ok(tables)
    }

    fn helper(&mut self, sink: &Sink, what: &str) -> Result<usize> {
        if let Some(step) = self.helpers.get(sink) {
            return Ok(*step);
        }
        let stage = self.lowering.builder.borrow().finish(self.lowering.always, sink.clone())?;
        let (tables, parameters) = (self.tables(&stage)?, self.lowering.parameters.borrow().clone());
        let fused = vec![format!("the arguments of {what}, which runs on the CPU: text and nested values live there")];
        self.steps.push(Step::Run(Box::new(Run { input: self.input, stage, parameters, tables, top: None, fused })));
        self.helpers.insert(sink.clone(), self.steps.len() - 1);
        Ok(self.steps.len() - 1)
    }
}
