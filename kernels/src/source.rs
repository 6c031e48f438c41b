//! A generated CUDA module: its text, and what the host must know to launch it.

use segfuse_ir::{ColumnType, Program, Type};

use crate::tuning::STATIC_SHARED_BYTES;

/// What generated code depends on of the GPU.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The most shared memory that a block may have.
    pub shared_bytes: usize,
}

impl Target {
    /// What every supported GPU has.
    pub const PORTABLE: Self = Self { shared_bytes: 64 * 1024 };

    pub(crate) fn dynamic_shared_bytes(self) -> usize {
        self.shared_bytes - STATIC_SHARED_BYTES
    }
}

/// Kernels that take the same arguments: first the words of the skeleton's own struct, then `arguments`.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub source: String,
    pub entries: Vec<&'static str>,
    pub arguments: Vec<Argument>,
    /// Threads in a block.
    pub block: usize,
    /// Segments, or a partition's rows, that a block takes at a time.
    pub rows_per_block: usize,
    /// Dynamic shared memory for the last entry.
    pub shared_bytes: usize,
    /// Device memory for a program's arrays: for each block of a tile class, or each element of the grid class.
    pub arena_bytes: usize,
    /// The size of a program's totals, a partition's row, or an aggregate's states.
    pub record_bytes: usize,
}

/// One argument: a word, or two for an `I128` parameter and for [`Field::Places`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Argument {
    Parameter(usize),
    Input(usize, Field),
    Table(usize, Field),
    Output(usize, Field),
}

/// A part of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Rows,
    Offsets,
    /// Where an output's lists start, as a `ListPlaces`.
    Places,
    /// How long an output's lists turned out.
    Lengths,
    Valid,
    Values,
    ItemValid,
}

impl Argument {
    pub(crate) fn name(self) -> String {
        let (owner, number, field) = match self {
            Self::Parameter(number) => return format!("parameter{number}"),
            Self::Input(number, field) => ("in", number, field),
            Self::Table(number, field) => ("table", number, field),
            Self::Output(number, field) => ("out", number, field),
        };
        format!("{owner}{number}_{}", segfuse_ir::snake_case(&field))
    }

    pub(crate) fn declaration(self, program: &Program, outputs: &[ColumnType]) -> String {
        let (access, values, field) = match self {
            Self::Parameter(number) => return format!("Parameter<{}> {};", program.parameters[number], self.name()),
            Self::Input(number, field) => ("const ", program.columns[number].element(), field),
            Self::Table(number, field) => ("const ", program.tables[number], field),
            Self::Output(number, field) => ("", outputs[number].element(), field),
        };
        let pointee = match field {
            Field::Rows => return format!("i64 {};", self.name()),
            Field::Places => return format!("ListPlaces {};", self.name()),
            Field::Offsets | Field::Lengths => Type::I64,
            Field::Valid | Field::ItemValid => Type::Bool,
            Field::Values => values,
        };
        format!("{access}{pointee}* {};", self.name())
    }
}

/// Lines of code, indented by their braces.
#[derive(Default)]
pub(crate) struct Code {
    text: String,
    depth: usize,
}

impl Code {
    pub fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.depth -= usize::from(line.starts_with('}'));
        if !line.is_empty() {
            self.text.extend(std::iter::repeat_n("  ", self.depth));
        }
        self.text.extend([line, "\n"]);
        self.depth += usize::from(line.ends_with('{'));
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        lines.into_iter().for_each(|line| self.line(line));
    }

    pub fn append(&mut self, other: &Self) {
        self.lines(other.text.lines().map(str::trim_start));
    }

    /// A struct of accumulators, each a type and a name, that a skeleton can walk beside another of its kind.
    pub fn accumulators(&mut self, name: &str, fields: &[(String, String)]) {
        self.line(format!("struct {name} {{"));
        self.lines(fields.iter().map(|(ty, field)| format!("{ty} {field};")));
        self.line(format!("template <class Visit> INLINE void each({name}& other, Visit visit) {{"));
        self.lines(fields.iter().map(|(_, field)| format!("visit({field}, other.{field});")));
        self.lines(["}", "};"]);
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// A kernel that takes a struct of `arguments`, and does nothing but `call` a skeleton.
pub(crate) fn entry_point(name: &str, arguments: &str, launch_bounds: &str, call: &str) -> String {
    format!(
        "extern \"C\" __global__ void __launch_bounds__({launch_bounds})\n\
         {name}(const __grid_constant__ Arguments<{arguments}> arguments) {{ {call}; }}\n"
    )
}
