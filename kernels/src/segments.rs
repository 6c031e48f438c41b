//! Emits a segment program for one size class, around `segments.cuh`.

use segfuse_ir::{
    DomainId, Elements, FoldState, Level, Nullable, Op, Output, Reduction, Sink, Stage, Statistic, Value,
};

use crate::expression::Writer;
use crate::phases::phases;
use crate::source::{Argument, Code, Field, Module, Target, entry_point};
use crate::tuning::{DIRECT_STORE_ITEMS, GRID_BLOCK, ROWS_IN_FLIGHT, SMALL_TEAM_BLOCK};
use crate::{SizeClass, state_bytes};

/// The room that the CUDA code gives any accumulator.
const ACCUMULATOR_BYTES: usize = 64;

/// List outputs that keep the same elements, and so share a pass and their offsets.
pub struct ListGroup {
    pub over: Elements,
    /// Each output's number, and its items.
    pub outputs: Vec<(usize, Nullable)>,
    /// The input column whose lists are exactly as long. Otherwise the kernel stores the lengths.
    pub shaped_like: Option<usize>,
}

/// The list outputs of a stage.
pub fn list_groups(stage: &Stage) -> Vec<ListGroup> {
    let (Sink::Rows(columns), program) = (&stage.sink, &stage.program) else { return Vec::new() };
    let mut groups: Vec<ListGroup> = Vec::new();
    for (number, column) in columns.iter().enumerate() {
        let Output::List { over, item, .. } = *column else { continue };
        if let Some(group) = groups.iter_mut().find(|group| group.over == over) {
            group.outputs.push((number, item));
            continue;
        }
        let shaped_like = match program[program[over.domain].len].op {
            Op::Span { column } if program.is_true(over.mask) => Some(column),
            _ => None,
        };
        groups.push(ListGroup { over, outputs: vec![(number, item)], shaped_like });
    }
    groups
}

/// The kernel that runs a stage's segments of one class. The stage keeps every row, in a `Rows` or `Total` sink.
pub fn segment_module(stage: &Stage, class: SizeClass, target: Target) -> Module {
    let program = &stage.program;
    let mut writer = Writer::new(program);
    let totals: Vec<_> = program
        .nodes()
        .filter_map(|(value, node)| match node.op {
            Op::Total(reduction) => Some((value, reduction)),
            _ => None,
        })
        .collect();

    writer.code.line("");
    let fields: Vec<_> =
        totals.iter().map(|(value, total)| (writer.accumulator(total, "i64"), value.to_string())).collect();
    writer.code.accumulators("Totals", &fields);

    writer.code.lines(["", "INLINE void segment(Team& team, i64 row, Totals& totals, Fault& fault) const {"]);
    writer.code.line("constexpr bool inside = true;");
    writer.define_spans();
    phases(program).iter().for_each(|phase| writer.phase(phase));
    for (value, total) in &totals {
        writer.accumulate(&format!("totals.{value}"), total, "team.is_leader()");
    }
    let lists = list_groups(stage);
    lists.iter().for_each(|group| writer.store_lists(group));
    if let Sink::Rows(columns) = &stage.sink {
        writer.store_row(columns);
    }
    writer.code.line("}");
    if let Sink::Total(columns) = &stage.sink {
        writer.store_totals(columns);
    }

    let stages_lists = class.tile().is_some_and(|tile| tile.threads == 1 && tile.items > DIRECT_STORE_ITEMS);
    let staged = lists.iter().filter(|_| stages_lists).flat_map(|group| writer.list_stores(group));
    let arrays = program.nodes().map(|(value, _)| writer.arena_bytes(value, class));
    let arena_bytes = arrays.chain(staged.map(|(_, value)| program[value].ty.bytes())).sum();
    let shape = Shape::new(stage, class, arena_bytes, target);
    let mut head = Code::default();
    head.lines([
        format!("using Team = {};", shape.team),
        "using Index = Team::Index;".into(),
        format!("static constexpr bool HAS_TOTALS = {};", matches!(stage.sink, Sink::Total(_))),
        format!("static constexpr int ARENA_BYTES = {arena_bytes};"),
        format!("static constexpr bool ARENA_IS_SHARED = {};", shape.module.arena_bytes == 0),
        String::new(),
        "Launch launch;".into(),
    ]);
    let (source, arguments) = writer.finish("segments.cuh", &head, &stage.output_types());
    let call = format!("{}<Program::Team>(*arguments)", shape.skeleton);
    Module {
        source: source + &entry_point("run", "Program", &shape.launch_bounds, &call),
        entries: vec!["run"],
        arguments,
        record_bytes: totals.len().max(1) * ACCUMULATOR_BYTES,
        ..shape.module
    }
}

/// How a size class maps to threads and memory.
struct Shape {
    team: String,
    skeleton: &'static str,
    launch_bounds: String,
    module: Module,
}

impl Shape {
    fn new(stage: &Stage, class: SizeClass, arena_bytes: usize, target: Target) -> Self {
        let Some(tile) = class.tile() else {
            let module = Module { block: GRID_BLOCK, rows_per_block: 1, arena_bytes, ..Module::default() };
            // A second block on each multiprocessor works while the first waits at a barrier.
            return Self {
                team: "Grid".into(),
                skeleton: "run_grid",
                launch_bounds: format!("{GRID_BLOCK}, 2"),
                module,
            };
        };
        let is_flat = stage.program.domains().len() == 0;
        let block = tile.threads.max(SMALL_TEAM_BLOCK);
        let (teams, capacity) = (block / tile.threads, tile.threads * tile.items);
        let block_arena = arena_bytes * teams * (capacity + capacity.div_ceil(32));
        let fits = block_arena <= target.dynamic_shared_bytes();
        let module = Module {
            block,
            rows_per_block: if is_flat { teams * ROWS_IN_FLIGHT } else { teams },
            shared_bytes: if fits { block_arena } else { 0 },
            arena_bytes: if fits { 0 } else { block_arena },
            ..Module::default()
        };
        let team = format!("Tile<{}, {}>", tile.threads, tile.items);
        Self {
            team,
            skeleton: if is_flat { "run_rows" } else { "run_tiles" },
            launch_bounds: block.to_string(),
            module,
        }
    }
}

impl Writer<'_> {
    /// What the CUDA code allocates for `value`, for each element.
    fn arena_bytes(&self, value: Value, class: SizeClass) -> usize {
        let bytes = |value: Value| self.program[value].ty.bytes();
        let is_grid = class == SizeClass::GRID;
        let order = |key: Value| if is_grid { 2 * (bytes(key).max(4) + 8) } else { (2 * bytes(key)).max(4) };
        let tree = |reduction: &Reduction| 2 * state_bytes(self.program, &[*reduction]);
        match (&self.program[value].op, is_grid) {
            (Op::Compact { .. } | Op::Scan(..), _) => bytes(value),
            (Op::Frame { reduction, .. }, _) => tree(reduction) + bytes(value),
            (Op::Slide { key, statistic: Statistic::Distinct(it), .. }, _) => order(*key) + tree(it) + bytes(value),
            (Op::Slide { key, .. }, _) => order(*key) + 2 * size_of::<u64>() + bytes(value),
            (Op::Ranking { .. }, false) if class.tile().is_some_and(|tile| tile.threads >= 32) => bytes(value).max(4),
            (Op::Sorted { .. }, false) => bytes(value).max(4),
            (Op::Sorted { .. }, true) => 2 * bytes(value).max(4),
            (Op::Order { key, .. }, _) => order(*key),
            _ => 0,
        }
    }

    fn len(&self, domain: DomainId) -> String {
        self.name(self.program[domain].len)
    }

    /// Opens an element function as the last argument so far of `call`, and defines what `roots` need.
    fn open_element_function(&mut self, call: &str, roots: impl IntoIterator<Item = Value>) {
        self.code.line(format!("{call}, [&](Index i, bool inside) {{"));
        self.element_values(roots).into_iter().for_each(|value| self.define(value));
    }

    fn phase(&mut self, phase: &[Value]) {
        let (program, value) = (self.program, phase[0]);
        match &program[value].op {
            Op::Reduce(domain, _) => self.reduce(*domain, phase),
            Op::Ranking { over, value: item } => self.array(value, "ranking", *over, *item),
            Op::Sorted { over, value: item } => self.array(value, "sorted", *over, *item),
            Op::Order { over, key } => self.array(value, "order", *over, *key),
            Op::Compact { over, value: item } => self.array(value, "compact", *over, *item),
            Op::Scan(domain, reduction) => {
                let call = format!("const auto {value} = scan<{}>(team, {}", program[value].ty, self.len(*domain));
                self.accumulate_singly(&call, reduction, "Index");
            }
            Op::Frame { domain, reduction, start, end } => {
                let (accumulator, len) = (self.accumulator(reduction, "i64"), self.len(*domain));
                let call = format!("const FrameTree<{accumulator}, Team> {value}_tree(team, {len}");
                self.accumulate_singly(&call, reduction, "i64");
                let call = format!("const auto {value} = frames<{}>(team, {value}_tree", program[value].ty);
                self.frame_bounds(&call, [*start, *end]);
            }
            Op::Slide { over, key, start, end, statistic, .. } => {
                self.slide(value, *over, *key, [*start, *end], statistic)
            }
            Op::Select { ranking, rank, .. } => {
                self.code.line(format!("const auto {value}_found = {ranking}.select(team, {});", self.name(*rank)));
                for member in phase {
                    let is_next = matches!(program[*member].op, Op::Select { next: true, .. });
                    self.define_as(*member, &format!("{value}_found.{}", if is_next { "next" } else { "value" }));
                }
            }
            Op::Fold { over, states, .. } => self.fold(*over, states, phase),
            _ => self.define(value),
        }
    }

    /// Ends `call` with an element function that gives an accumulator of its one element, counting in `index`.
    fn accumulate_singly(&mut self, call: &str, reduction: &Reduction, index: &str) {
        self.open_element_function(call, reduction.operands());
        self.code.line(format!("{} own;", self.accumulator(reduction, index)));
        self.accumulate("own", reduction, "inside");
        self.code.lines(["return own;", "});"]);
    }

    /// Ends `call` with an element function that gives its frame.
    fn frame_bounds(&mut self, call: &str, frame @ [start, end]: [Value; 2]) {
        self.open_element_function(call, frame);
        self.code.line(format!("return FrameBounds{{{}, {}}};", self.name(start), self.name(end)));
        self.code.line("});");
    }

    fn slide(&mut self, array: Value, over: Elements, key: Value, frame: [Value; 2], statistic: &Statistic) {
        let call = format!("const auto {array}_slider = slider(team, {}", self.len(over.domain));
        self.open_element_function(&call, [key, over.mask]);
        let (ty, keep) = (self.program[key].ty.key(), self.both("inside", over.mask));
        self.code.line(format!("return Kept<{ty}>{{bool({keep}), op::order_key({})}};", self.name(key)));
        self.frame_bounds("}", frame);
        let call = |name| format!("const auto {array} = {name}<{}>(team, {array}_slider", self.program[array].ty);
        match statistic {
            Statistic::Distinct(reduction) => self.accumulate_singly(&call("distinct"), reduction, "i64"),
            Statistic::Mode(item) => {
                self.open_element_function(&call("modes"), [*item]);
                self.code.lines([format!("return {};", self.name(*item)), "});".into()]);
            }
            Statistic::Deviation { .. } => unreachable!("only the CPU runs this stage"),
        }
    }

    fn array(&mut self, array: Value, skeleton: &str, over: Elements, item: Value) {
        let ty = self.program[item].ty;
        let call = format!("const auto {array} = {skeleton}<{ty}>(team, {}", self.len(over.domain));
        self.open_element_function(&call, [item, over.mask]);
        self.code.line(match self.program.is_true(over.mask) {
            true => format!("return Unmasked<{ty}>{{{{inside, {}}}}};", self.name(item)),
            false => format!("return Kept<{ty}>{{bool({}), {}}};", self.both("inside", over.mask), self.name(item)),
        });
        self.code.line("});");
    }

    fn reduce(&mut self, domain: DomainId, values: &[Value]) {
        let reductions = values.iter().filter_map(|value| match self.program[*value].op {
            Op::Reduce(_, reduction) => Some((*value, format!("{value}_so_far"), reduction)),
            _ => None,
        });
        let reductions: Vec<_> = reductions.collect();
        for (_, name, reduction) in &reductions {
            self.code.line(format!("{} {name};", self.accumulator(reduction, "Index")));
        }
        let roots = reductions.iter().flat_map(|(.., reduction)| reduction.operands());
        self.open_element_function(&format!("team.for_each({}", self.len(domain)), roots);
        reductions.iter().for_each(|(_, name, reduction)| self.accumulate(name, reduction, "inside"));
        self.code.line("});");
        for (value, name, _) in &reductions {
            self.define_as(*value, &format!("team.merge_all({name}).result()"));
        }
    }

    /// Every thread of the team walks the whole list: a fold is sequential, and this way none waits for another.
    fn fold(&mut self, over: Elements, states: &[FoldState], results: &[Value]) {
        let variable = |state: &FoldState| format!("{}_{}", results[0], state.state);
        for state in states {
            self.code.line(format!(
                "{} {} = {};",
                self.program[state.state].ty,
                variable(state),
                self.name(state.initial)
            ));
        }
        self.code.line(format!("for (Index i = 0; i < {}; ++i) {{", self.len(over.domain)));
        states.iter().for_each(|state| self.define_as(state.state, &variable(state)));
        let for_mask = self.element_values([over.mask]);
        for_mask.iter().for_each(|value| self.define(*value));
        self.code.line(format!("if (!{}) continue;", self.name(over.mask)));
        let for_states = self.element_values(states.iter().map(|state| state.next));
        for_states.difference(&for_mask).for_each(|value| self.define(*value));
        states.iter().for_each(|state| self.code.line(format!("{} = {};", variable(state), self.name(state.next))));
        self.code.line("}");
        for value in results {
            if let Op::Fold { result, .. } = self.program[*value].op {
                self.define_as(*value, &variable(&states[result]));
            }
        }
    }

    /// The outputs' buffers that a group of lists fills, each with its element value.
    fn list_stores(&self, group: &ListGroup) -> Vec<(Argument, Value)> {
        let stores = group.outputs.iter().flat_map(|(number, item)| {
            let stored = self.stored(*item, Field::ItemValid).into_iter();
            stored.map(|(field, value)| (Argument::Output(*number, field), value))
        });
        stores.collect()
    }

    fn store_lists(&mut self, group: &ListGroup) {
        let (first, over) = (group.outputs[0].0, group.over);
        let stores: Vec<_> =
            self.list_stores(group).into_iter().map(|(output, value)| (self.argument(output), value)).collect();
        let roots = stores.iter().map(|(_, value)| *value).chain([over.mask]);
        let (len, places) = (self.len(over.domain), self.argument(Argument::Output(first, Field::Places)));
        self.code.lines(["{".into(), format!("const i64 first = {places}.first(row);")]);
        self.code.lines(
            stores.iter().map(|(output, _)| format!("const auto to_{output} = list_writer(team, {output} + first);")),
        );
        if self.program.is_true(over.mask) {
            self.code.line(format!("const i64 count = {len};"));
            self.open_element_function("team.for_each(count", roots);
            for (output, value) in &stores {
                self.code.line(format!("if (inside) to_{output}[i] = {};", self.name(*value)));
            }
        } else {
            self.code.line("struct Item {");
            self.code.lines(stores.iter().map(|(output, value)| format!("{} {output};", self.program[*value].ty)));
            self.code.line("};");
            self.open_element_function(&format!("const i64 count = for_each_kept(team, {len}"), roots);
            let item: Vec<_> = stores.iter().map(|(_, value)| self.name(*value)).collect();
            let keep = self.both("inside", over.mask);
            self.code.line(format!("return Kept<Item>{{bool({keep}), {{{}}}}};", item.join(", ")));
            self.code.line("}, [&](Index slot, Item item) {");
            self.code.lines(stores.iter().map(|(output, _)| format!("to_{output}[slot] = item.{output};")));
        }
        self.code.line("});");
        self.code.lines(stores.iter().map(|(output, _)| format!("to_{output}.finish(count);")));
        if group.shaped_like.is_none() {
            let lengths = self.argument(Argument::Output(first, Field::Lengths));
            self.code.line(format!("if (team.is_leader()) {lengths}[row] = count;"));
        }
        self.code.line("}");
    }

    fn store(&mut self, number: usize, stores: Vec<(Field, Value)>, row: &str) {
        for (field, value) in stores {
            let output = self.argument(Argument::Output(number, field));
            self.code.line(format!("{output}[{row}] = {};", self.name(value)));
        }
    }

    fn store_row(&mut self, columns: &[Output]) {
        self.code.line("if (team.is_leader()) {");
        for (number, column) in columns.iter().enumerate() {
            match *column {
                Output::Flat(column) => self.store(number, self.stored(column, Field::Valid), "row"),
                Output::List { valid, .. } if !self.program.is_true(valid) => {
                    self.store(number, vec![(Field::Valid, valid)], "row")
                }
                Output::List { .. } | Output::Carried(_) => {}
            }
        }
        self.code.line("}");
    }

    fn store_totals(&mut self, columns: &[Nullable]) {
        let program = self.program;
        self.code.lines([
            "",
            "INLINE void finish(const Totals& totals, Fault& fault) const {",
            "constexpr bool inside = true;",
        ]);
        let roots = columns.iter().flat_map(|column| [column.value, column.valid]);
        let needed = self.needed(roots, |value| matches!(program[value].level, Level::Constant | Level::Total));
        needed.into_iter().for_each(|value| self.define(value));
        for (number, column) in columns.iter().enumerate() {
            self.store(number, self.stored(*column, Field::Valid), "0");
        }
        self.code.line("}");
    }
}
