//! Runs a stage one value at a time, sharing no code with the backend.

use std::cell::Cell as Flag;
use std::cmp::Ordering;

use segfuse_ir::*;

use crate::scalar::{self, holds};
use crate::table::{Cell, Row, compare_keys};

/// A stage with all that it reads.
pub struct Case {
    pub stage: Stage,
    pub parameters: Vec<Scalar>,
    pub tables: Vec<Vec<Cell>>,
    pub rows: Vec<Row>,
}

/// For one segment, each value's scalar, or its scalars by position.
struct Segment<'a> {
    case: &'a Case,
    row: usize,
    values: Vec<Vec<Scalar>>,
    failed: &'a Flag<bool>,
}

/// The stage's rows, groups in key order; `None` if a check fails.
pub fn run(case: &Case) -> Option<Vec<Row>> {
    let (Stage { program, keep, sink }, failed) = (&case.stage, Flag::new(false));
    let all: Vec<_> = (0..case.rows.len()).map(|row| Segment::new(case, row, &failed)).collect();
    let mut kept: Vec<_> = all.iter().filter(|segment| holds(segment.get(*keep, 0))).collect();
    let groups = |kept: &[&Segment], keys: &[Nullable], finish: &dyn Fn(&[&Segment]) -> Row| -> Vec<Row> {
        let mut keyed: Vec<(Row, _)> =
            kept.iter().map(|s| (keys.iter().map(|key| s.cell(*key, 0)).collect(), *s)).collect();
        keyed.sort_by(|a, b| compare_keys(&a.0, &b.0));
        let groups = keyed.chunk_by(|a, b| compare_keys(&a.0, &b.0).is_eq()).map(|group| {
            let key = group[0].0.iter().map(|cell| {
                let value = cell.items[0].0;
                Cell::flat(scalar::binary(Binary::Add, value, Scalar::integer(value.ty(), 0)), cell.valid)
            });
            key.chain(finish(&group.iter().map(|row| row.1).collect::<Vec<_>>())).collect()
        });
        groups.collect()
    };
    let total = |segments: &[&Segment], r: Reduction| {
        *scalar::running(r.reducer, program[r.value].ty, segments.iter().map(|s| s.pair(r, 0))).last().unwrap()
    };
    let rows = match sink {
        Sink::Rows(columns) => kept.iter().map(|segment| segment.output(columns, 0)).collect(),
        Sink::Unnest { over, columns } => {
            kept.iter().flat_map(|s| s.positions(*over).map(|position| s.output(columns, position))).collect()
        }
        Sink::Total(columns) => {
            let mut last = Segment { case, row: 0, values: Vec::new(), failed: &failed };
            for (value, node) in program.nodes() {
                last.values.push(match (&node.op, node.level) {
                    (Op::Total(reduction), _) => vec![total(&kept, *reduction)],
                    (_, Level::Constant | Level::Total) => vec![last.scalar(value, 0)],
                    _ => Vec::new(),
                });
            }
            vec![columns.iter().map(|column| last.cell(*column, 0)).collect()]
        }
        Sink::Partition { keys, payloads } => {
            let lists = |group: &[&Segment]| -> Row {
                let list = |payload| group.iter().map(|segment| segment.cell(payload, 0).items[0]).collect();
                payloads.iter().map(|payload| Cell { valid: true, items: list(*payload) }).collect()
            };
            if keys.is_empty() { vec![lists(&kept)] } else { groups(&kept, keys, &lists) }
        }
        Sink::HashAggregate { keys, reductions } => {
            groups(&kept, keys, &|group| reductions.iter().map(|r| Cell::flat(total(group, *r), true)).collect())
        }
        Sink::Sort { keys, columns, offset, limit } => {
            kept.sort_by(|a, b| {
                keys.iter()
                    .fold(Ordering::Equal, |order, key| order.then(scalar::compare(a.get(*key, 0), b.get(*key, 0))))
            });
            let wanted = kept.iter().skip(*offset as usize).take(limit.unwrap_or(u64::MAX) as usize);
            wanted.map(|s| columns.iter().map(|column| case.rows[s.row][*column].clone()).collect()).collect()
        }
    };
    (!failed.get()).then_some(rows)
}

impl<'a> Segment<'a> {
    fn new(case: &'a Case, row: usize, failed: &'a Flag<bool>) -> Self {
        let mut segment = Self { case, row, values: Vec::new(), failed };
        for (value, node) in case.stage.program.nodes() {
            let values = match node.level {
                Level::Total => Vec::new(),
                Level::Element(_) if segment.is_stateful(value) => Vec::new(),
                Level::Element(domain) => (0..segment.len(domain)).map(|at| segment.scalar(value, at)).collect(),
                Level::Array => segment.array(node),
                _ => vec![segment.scalar(value, 0)],
            };
            segment.values.push(values);
        }
        segment
    }

    fn is_stateful(&self, value: Value) -> bool {
        let node = &self.case.stage.program[value];
        matches!(node.op, Op::State { .. })
            || matches!(node.level, Level::Element(_)) && node.op.operands().iter().any(|a| self.is_stateful(*a))
    }

    fn get(&self, value: Value, position: usize) -> Scalar {
        let is_element = matches!(self.case.stage.program[value].level, Level::Element(_));
        self.values[value.index()][if is_element { position } else { 0 }]
    }

    fn len(&self, domain: DomainId) -> usize {
        self.get(self.case.stage.program[domain].len, 0).to_i128() as usize
    }

    fn positions(&self, over: Elements) -> impl Iterator<Item = usize> {
        (0..self.len(over.domain)).filter(move |position| holds(self.get(over.mask, *position)))
    }

    fn cell(&self, column: Nullable, position: usize) -> Cell {
        Cell::flat(self.get(column.value, position), holds(self.get(column.valid, position)))
    }

    fn output(&self, columns: &[Output], position: usize) -> Row {
        let cell = |column: &Output| match *column {
            Output::Carried(column) => self.case.rows[self.row][column].clone(),
            Output::Flat(column) => self.cell(column, position),
            Output::List { over, item, valid } => Cell {
                valid: holds(self.get(valid, 0)),
                items: self.positions(over).map(|position| self.cell(item, position).items[0]).collect(),
            },
        };
        columns.iter().map(cell).collect()
    }

    fn pair(&self, Reduction { reducer, value, mask }: Reduction, at: usize) -> Option<(Scalar, Scalar)> {
        let other = if let Reducer::CoMoment(other) = reducer { other } else { value };
        holds(self.get(mask, at)).then(|| (self.get(value, at), self.get(other, at)))
    }

    fn running(&self, domain: DomainId, r: Reduction) -> Vec<Scalar> {
        scalar::running(
            r.reducer,
            self.case.stage.program[r.value].ty,
            (0..self.len(domain)).map(|at| self.pair(r, at)),
        )
    }

    fn frame(&self, domain: DomainId, bounds: [Value; 2], at: usize) -> std::ops::Range<usize> {
        let [start, end] = bounds.map(|it| self.get(it, at).to_i128().clamp(0, self.len(domain) as i128) as usize);
        start..end
    }

    /// Of the frame of `at`, which holds these positions with their keys.
    fn statistic(&self, statistic: Statistic, keyed: &[(usize, Scalar)], at: usize) -> Option<Scalar> {
        let equals = |key| keyed.iter().filter(move |other| scalar::compare(other.1, key).is_eq());
        match statistic {
            Statistic::Mode(value) => {
                keyed.iter().rev().max_by_key(|(_, key)| equals(*key).count()).map(|(first, _)| self.get(value, *first))
            }
            Statistic::Distinct(r) => {
                let firsts = keyed.iter().filter(|(own, key)| equals(*key).all(|other| other.0 >= *own));
                let pairs = firsts.map(|(first, _)| self.pair(r, *first));
                scalar::running(r.reducer, self.case.stage.program[r.value].ty, pairs).pop()
            }
            Statistic::Deviation { centre, rank } => {
                let (centre, rank) = (self.get(centre, at), usize::try_from(self.get(rank, at).to_i128()).ok()?);
                let exact = |value| scalar::cast(if centre.ty() == Type::F64 { Type::F64 } else { Type::I128 }, value);
                let distance = |key| scalar::unary(Unary::Abs, scalar::binary(Binary::Sub, exact(key), exact(centre)));
                let mut distances: Vec<_> = keyed.iter().map(|(_, key)| distance(*key)).collect();
                distances.sort_by(scalar::rank);
                distances.get(rank).map(|distance| scalar::cast(centre.ty(), *distance))
            }
        }
    }

    fn array(&self, node: &Node) -> Vec<Scalar> {
        let kept = |over, value| self.positions(over).map(|position| self.get(value, position)).collect::<Vec<_>>();
        match node.op {
            Op::Scan(domain, reduction) => self.running(domain, reduction).split_off(1),
            Op::Frame { domain, reduction: r, start, end } => (0..self.len(domain))
                .map(|at| {
                    let pairs = self.frame(domain, [start, end], at).map(|other| self.pair(r, other));
                    *scalar::running(r.reducer, self.case.stage.program[r.value].ty, pairs).last().unwrap()
                })
                .collect(),
            Op::FrameSelect { over, value, start, end, rank } => (0..self.len(over.domain))
                .map(|at| {
                    let kept = self.frame(over.domain, [start, end], at).filter(|it| holds(self.get(over.mask, *it)));
                    let mut values: Vec<_> = kept.map(|other| self.get(value, other)).collect();
                    values.sort_by(scalar::rank);
                    let rank = usize::try_from(self.get(rank, at).to_i128()).unwrap_or(usize::MAX);
                    values.get(rank).copied().unwrap_or(Scalar::integer(node.ty, 0))
                })
                .collect(),
            Op::Slide { over, key, start, end, statistic, .. } => (0..self.len(over.domain))
                .map(|at| {
                    let kept = self.frame(over.domain, [start, end], at).filter(|it| holds(self.get(over.mask, *it)));
                    let keyed: Vec<_> = kept.map(|other| (other, self.get(key, other))).collect();
                    self.statistic(statistic, &keyed, at).unwrap_or(Scalar::integer(node.ty, 0))
                })
                .collect(),
            Op::Compact { over, value } => kept(over, value),
            Op::Ranking { over, value } | Op::Sorted { over, value } => {
                let mut values = kept(over, value);
                values.sort_by(scalar::rank);
                values
            }
            Op::Order { over, key } => {
                let mut positions: Vec<_> = self.positions(over).collect();
                positions.sort_by(|a, b| scalar::compare(self.get(key, *a), self.get(key, *b)));
                positions.into_iter().map(|position| Scalar::integer(Type::I64, position as i128)).collect()
            }
            _ => unreachable!(),
        }
    }

    fn scalar(&self, value: Value, position: usize) -> Scalar {
        self.apply(value, position, &|operand| self.get(operand, position))
    }

    fn step(&self, value: Value, position: usize, states: &[(Value, Scalar)]) -> Scalar {
        match states.iter().find(|state| state.0 == value) {
            Some(state) => state.1,
            None if self.is_stateful(value) => self.apply(value, position, &|a| self.step(a, position, states)),
            None => self.get(value, position),
        }
    }

    fn apply(&self, value: Value, position: usize, get: &dyn Fn(Value) -> Scalar) -> Scalar {
        let Node { op, ty, .. } = &self.case.stage.program[value];
        let (zero, number) = (Scalar::integer(*ty, 0), |n: usize| Scalar::integer(*ty, n as i128));
        let index = |index| usize::try_from(get(index).to_i128()).unwrap_or(usize::MAX);
        let read = |item: Option<&(Scalar, bool)>, part| {
            item.map_or(zero, |item| if part == Part::Value { item.0 } else { Scalar::bool(item.1) })
        };
        let cell = |column: usize| &self.case.rows[self.row][column];
        match *op {
            Op::Const(scalar) => scalar,
            Op::Parameter(parameter) => self.case.parameters[parameter],
            Op::Row => number(self.row),
            Op::Column { column, part: Part::Value } => cell(column).items[0].0,
            Op::Column { column, part: Part::Valid } => Scalar::bool(cell(column).valid),
            Op::Span { column } => number(cell(column).items.len()),
            Op::Element { column, part, index: at } => read(cell(column).items.get(index(at)), part),
            Op::Lookup { table, part, index: at } => {
                read(self.case.tables[table].get(index(at)).map(|c| &c.items[0]), part)
            }
            Op::Position(_) => number(position),
            Op::Unary(op, a) => scalar::unary(op, get(a)),
            Op::Binary(op, a, b) => scalar::binary(op, get(a), get(b)),
            Op::Cast(ty, a) => scalar::cast(ty, get(a)),
            Op::If { condition, then, otherwise } => [get(otherwise), get(then)][usize::from(holds(get(condition)))],
            Op::Check { value, failed, .. } => {
                self.failed.set(self.failed.get() | holds(get(failed)));
                get(value)
            }
            Op::Reduce(domain, reduction) => *self.running(domain, reduction).last().unwrap(),
            Op::Select { ranking, rank, next } => {
                let from_rank = self.values[ranking.index()].get(index(rank)..).unwrap_or(&[]);
                *from_rank.get(usize::from(next)).or(from_rank.first()).unwrap_or(&zero)
            }
            Op::Search { array, value } => {
                let value = get(value);
                number(self.values[array.index()].partition_point(|it| holds(scalar::binary(Binary::Lt, *it, value))))
            }
            Op::Count(array) => number(self.values[array.index()].len()),
            Op::At { array, index: at } => *self.values[array.index()].get(index(at)).unwrap_or(&zero),
            Op::Fold { over, ref states, result } => {
                let mut current: Vec<_> = states.iter().map(|s| (s.state, get(s.initial))).collect();
                for position in self.positions(over) {
                    current = states.iter().map(|s| (s.state, self.step(s.next, position, &current))).collect();
                }
                current[result].1
            }
            _ => unreachable!(),
        }
    }
}
