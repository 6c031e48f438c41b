//! Frames too wide for the naive evaluator, over values whose answers have a closed form.

use arrow::array::AsArray;
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use segfuse_ir::*;

const LEN: i64 = 100_000;

/// The array that `op` makes of the positions, with frames that reach `before` back; and the strategies.
fn framed(
    before: i64,
    op: impl FnOnce(&mut Builder, Elements, Value, [Value; 2]) -> Op,
) -> (arrow::array::ArrayRef, Vec<&'static str>) {
    let mut program = Builder::new(vec![]);
    let [len, before, one] = [LEN, before, 1].map(|number| program.integer(Type::I64, number.into()));
    let over = Elements { domain: program.domain(len, len), mask: program.bool(true) };
    let index = program.add(Op::Position(over.domain));
    let bounds = [program.binary(Binary::Sub, index, before), program.binary(Binary::Add, index, one)];
    let op = op(&mut program, over, index, bounds);
    let array = program.add(op);
    let column = Output::Flat(Nullable { value: program.add(Op::At { array, index }), valid: over.mask });
    let stage = program.finish(over.mask, Sink::Unnest { over, columns: vec![column] }).unwrap();
    let context = Context::default();
    let result = segfuse_cpu::run(&stage, &[], &[], &[Chunk { rows: 1, columns: vec![] }], &context).unwrap();
    (result[0].columns[0].clone(), context.take_strategies())
}

fn sum(over: Elements, value: Value, [start, end]: [Value; 2]) -> Op {
    let reduction = Reduction { reducer: Reducer::Sum, value, mask: over.mask };
    Op::Frame { domain: over.domain, reduction, start, end }
}

#[test]
fn wide_frames_are_reduced() {
    let (sums, _) = framed(70_001, |_, over, value, bounds| sum(over, value, bounds));
    let expected =
        (0..LEN).map(|last| ((last - 70_001).max(0), last)).map(|(a, b)| i128::from((a + b) * (b - a + 1) / 2));
    assert!(sums.as_primitive::<Decimal128Type>().values().iter().copied().eq(expected));
}

#[test]
fn a_value_that_has_left_the_frame_leaves_no_trace() {
    let (sums, _) = framed(99, |program, over, position, bounds| {
        let (fifth, [huge, one]) =
            (program.integer(Type::I64, 5), [f64::INFINITY, 1.0].map(|x| program.float(Type::F64, x)));
        let is_fifth = program.binary(Binary::Eq, position, fifth);
        sum(over, program.choose(is_fifth, huge, one), bounds)
    });
    let sums = sums.as_primitive::<Float64Type>().values();
    assert_eq!(sums[104], f64::INFINITY);
    assert!(sums[105..].iter().all(|sum| *sum == 100.0));
}

/// The keys 0, 1, 2, ... each stand ten times in a row.
#[test]
fn narrow_and_wide_frames_slide() {
    for before in [25, 40_005, LEN] {
        let slid = |statistic: &dyn Fn(&mut Builder, Value) -> Statistic| {
            let (found, _) = framed(before, |program, over, position, [start, end]| {
                let ten = program.integer(Type::I64, 10);
                let key = program.binary(Binary::Div, position, ten);
                Op::Slide { over, key, start, end, statistic: statistic(program, key), advances: false }
            });
            found.as_primitive::<Int64Type>().values().to_vec()
        };
        let expected = |of: fn(i64, i64) -> i64| Vec::from_iter((0..LEN).map(|last| of((last - before).max(0), last)));
        let counts = slid(&|program, _| Statistic::Distinct(Reduction::count(program.bool(true))));
        assert!(counts == expected(|first, last| last / 10 - first / 10 + 1));
        assert!(slid(&|_, key| Statistic::Mode(key)) == expected(|first, _| (first + 9) / 10));
        let distances = slid(&|program, centre| Statistic::Deviation { centre, rank: program.integer(Type::I64, 20) });
        assert!(distances == expected(|_, last| if last < 20 { 0 } else { last / 10 - (last - 20) / 10 }));
    }
}

#[test]
fn narrow_and_wide_frames_are_selected_in() {
    for (before, strategy) in [(5000, "narrow frames"), (90_000, "wide frames")] {
        let (found, strategies) = framed(before, |program, over, position, [start, end]| {
            let (value, rank) = (program.unary(Unary::Neg, position), program.integer(Type::I64, 4000));
            Op::FrameSelect { over, value, start, end, rank }
        });
        let expected = (0..LEN).map(|last| (4000 - last).min(0));
        assert!(found.as_primitive::<Int64Type>().values().iter().copied().eq(expected));
        assert!(strategies.contains(&strategy), "{strategies:?}");
    }
}
