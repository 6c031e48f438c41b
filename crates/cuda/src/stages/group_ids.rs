//! Replaces a grouping's keys by one dense `U32` id, and turns ids back into keys.
//!
//! Integer keys with narrow ranges are packed as the digits of one number, inside the grouping's own kernels. Any
//! others are numbered first, through a hash table.

use std::borrow::Cow;

use segfuse_ir::{Binary, Builder, ColumnType, Nullable, Op, Output, Part, Program, Result, Scalar, Sink, Stage, Type};
use segfuse_kernels::tuning::{ALWAYS_DENSE_IDS, DENSE_BYTES_PER_ROW};
use segfuse_kernels::{Utility, state_bytes};

use super::bounds::Bounds;
use super::gather::Positions;
use super::key_table::MAX_HASHED_ROWS;
use super::rows::repeated_column;
use super::{Bindings, every_row, never_null, reopen};
use crate::table::{Column, Values};
use crate::{DeviceTable, Run};

/// A grouping's program, extended to compute each row's id.
pub(super) struct IdProgram {
    pub builder: Builder,
    pub id: Nullable,
}

/// What an [`IdProgram`] runs on, and how its ids become keys again.
pub(super) struct GroupIds<'a> {
    /// Ids are below this, which is at least one.
    pub count: usize,
    pub parameters: Vec<Scalar>,
    pub input: Cow<'a, DeviceTable>,
    keys: Keys,
}

enum Keys {
    Packed(Vec<Digit>),
    /// The keys of each id, in order.
    Listed(DeviceTable),
}

/// One key as a digit of the id: zero for NULL if it is nullable, then its values from `least` on.
#[derive(Clone, Copy)]
struct Digit {
    ty: Type,
    nullable: bool,
    least: i128,
    radix: u64,
}

impl Digit {
    fn new(program: &Program, key: &Nullable, (least, greatest): Bounds) -> Self {
        let nullable = !program.is_true(key.valid);
        let radix = u64::try_from((greatest - least).max(0) + 1 + i128::from(nullable)).unwrap_or(u64::MAX);
        Self { ty: program[key.value].ty, nullable, least, radix }
    }

    /// What is added to the digit to give the value.
    fn bias(&self) -> i128 {
        self.least - i128::from(self.nullable)
    }
}

impl Run<'_> {
    pub(super) fn group_ids<'a>(
        &mut self,
        stage: &Stage,
        keys: &[Nullable],
        bindings: &Bindings,
        input: &'a DeviceTable,
    ) -> Result<(IdProgram, GroupIds<'a>)> {
        let bytes_per_id = match &stage.sink {
            Sink::HashAggregate { reductions, .. } => state_bytes(&stage.program, reductions),
            _ => size_of::<u64>(),
        };
        let most_ids = (DENSE_BYTES_PER_ROW * input.rows as u64 / bytes_per_id.max(8) as u64)
            .clamp(ALWAYS_DENSE_IDS, MAX_HASHED_ROWS);
        if keys.iter().all(|key| !stage.program[key.value].ty.is_float()) {
            let bounds = self.key_bounds(stage, keys, bindings, input)?;
            let digits: Vec<_> =
                keys.iter().zip(bounds).map(|(key, bounds)| Digit::new(&stage.program, key, bounds)).collect();
            let count = digits.iter().fold(1_u64, |count, digit| count.saturating_mul(digit.radix));
            if count <= most_ids {
                self.context.note_strategy("dense_keys");
                let packing =
                    digits.iter().flat_map(|digit| [digit.bias(), digit.radix.into()]).chain([i128::from(count) - 1]);
                let parameters =
                    bindings.parameters.iter().copied().chain(packing.map(|word| Scalar::integer(Type::U32, word)));
                let ids = GroupIds {
                    count: count as usize,
                    parameters: parameters.collect(),
                    input: Cow::Borrowed(input),
                    keys: Keys::Packed(digits),
                };
                return Ok((assuming_dense(stage, keys), ids));
            }
        }
        self.context.note_strategy("hashed_keys");
        self.number_keys(stage, keys, bindings, input)
    }

    /// Waits for a pass over the keys, unless their columns or types tell.
    fn key_bounds(
        &mut self,
        stage: &Stage,
        keys: &[Nullable],
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<Vec<Bounds>> {
        let program = &stage.program;
        let known = keys.iter().map(|key| {
            let of_column = repeated_column(program, without_zeroing(program, *key))
                .and_then(|column| input.columns[column].bounds);
            of_column.or((program[key.value].ty == Type::Bool).then_some((0, 1)))
        });
        if let Some(known) = known.collect() {
            return Ok(known);
        }
        let mut builder = reopen(stage);
        let kept: Vec<_> =
            keys.iter().map(|key| Nullable { value: key.value, valid: builder.and(stage.keep, key.valid) }).collect();
        let found = self.find_bounds(builder, &kept, bindings, input)?;
        self.read_bounds(&found)
    }

    /// Waits for the number of distinct keys.
    fn number_keys<'a>(
        &mut self,
        stage: &Stage,
        keys: &[Nullable],
        bindings: &Bindings,
        input: &DeviceTable,
    ) -> Result<(IdProgram, GroupIds<'a>)> {
        let (rows, computed) = (input.rows, self.keys(reopen(stage), keys, stage.keep, bindings, input)?);
        let (table, count) = (self.key_table(computed)?, self.zeroed(1, 8)?);
        let (ids, first_rows) = (self.allocate_values(Type::U32, rows, false)?, self.allocate(rows, 8)?);
        let words = table.words(&[ids.data.address(), first_rows.address(), count.address()]);
        self.launch_for_each(Utility::NumberKeys, rows, &words)?;
        self.launch_for_each(Utility::ResolveIds, rows, &[ids.data.address(), rows as u64])?;
        let first_rows = Positions { buffer: first_rows, count: self.read_words(&count)?[0] as usize };
        let keys = DeviceTable { rows, columns: table.keys.columns[..keys.len()].to_vec() };
        let listed = self.gather(&keys, &first_rows)?;

        let mut program = stage.program.clone();
        program.columns.push(ColumnType::Flat(Type::U32));
        let mut builder = Builder::from(program);
        let id = builder.add(Op::Column { column: stage.program.columns.len(), part: Part::Value });
        let id = never_null(&mut builder, id);
        let mut input = input.clone();
        input.columns.push(Column::flat(ids));
        let (count, parameters) = (first_rows.count.max(1), bindings.parameters.to_vec());
        Ok((
            IdProgram { builder, id },
            GroupIds { count, parameters, input: Cow::Owned(input), keys: Keys::Listed(listed) },
        ))
    }

    /// The key columns of the `groups`, which are ids.
    pub(super) fn keys_of(&mut self, ids: &GroupIds, groups: &Positions) -> Result<Vec<Column>> {
        let digits = match &ids.keys {
            Keys::Listed(keys) => return Ok(self.gather(keys, groups)?.columns),
            Keys::Packed(digits) => digits,
        };
        let column = Column::flat(Values { ty: Type::I64, data: groups.buffer.clone(), valid: None });
        let groups = DeviceTable { rows: groups.count, columns: vec![column] };
        let (stage, parameters) = unpacking(digits)?;
        let mut columns = self.execute(&stage, &Bindings { parameters: &parameters, tables: &[] }, &groups)?.columns;
        for (column, digit) in columns.iter_mut().zip(digits) {
            column.bounds = Some((digit.least, digit.bias() + i128::from(digit.radix) - 1));
        }
        Ok(columns)
    }
}

impl GroupIds<'_> {
    /// The stage that turns these ids into keys, if one does.
    pub fn unpacking(&self) -> Result<Option<Stage>> {
        let Keys::Packed(digits) = &self.keys else { return Ok(None) };
        unpacking(digits).map(|(stage, _)| Some(stage))
    }
}

/// The stage that turns a column of packed ids into keys, and its parameters.
fn unpacking(digits: &[Digit]) -> Result<(Stage, Vec<Scalar>)> {
    let mut builder = Builder::new(vec![ColumnType::Flat(Type::I64)]);
    let id = builder.add(Op::Column { column: 0, part: Part::Value });
    let mut rest = builder.cast(Type::U32, id);
    let (mut keys, mut parameters) = (Vec::new(), Vec::new());
    for digit in digits.iter().rev() {
        let (radix, bias) = (builder.parameter(Type::U32), builder.parameter(Type::I64));
        parameters.extend([Scalar::integer(Type::U32, digit.radix.into()), Scalar::integer(Type::I64, digit.bias())]);
        let own = builder.binary(Binary::Rem, rest, radix);
        rest = builder.binary(Binary::Div, rest, radix);
        let wide = builder.cast(Type::I64, own);
        let value = builder.binary(Binary::Add, wide, bias);
        let valid = if digit.nullable { builder.cast(Type::Bool, own) } else { builder.bool(true) };
        keys.insert(0, Nullable { value: builder.cast(digit.ty, value), valid });
    }
    Ok((every_row(&mut builder, keys.into_iter().map(Output::Flat).collect())?, parameters))
}

/// Packs the keys, taking as further parameters each digit's bias and radix, and then the greatest id.
pub(super) fn assuming_dense(stage: &Stage, keys: &[Nullable]) -> IdProgram {
    let mut builder = reopen(stage);
    let zero = builder.integer(Type::U32, 0);
    let packed = keys.iter().fold(None, |packed, key| {
        let (bias, radix) = (builder.parameter(Type::U32), builder.parameter(Type::U32));
        let value = builder.cast(Type::U32, without_zeroing(&stage.program, *key).value);
        let digit = builder.binary(Binary::Sub, value, bias);
        let digit = builder.choose(key.valid, digit, zero);
        let higher = packed.map_or(zero, |packed| builder.binary(Binary::Mul, packed, radix));
        Some(builder.binary(Binary::Add, higher, digit))
    });
    // Rows that are dropped, or that an earlier fault has spoilt, must not reach outside the counters.
    let greatest = builder.parameter(Type::U32);
    let id = builder.binary(Binary::Min, packed.unwrap_or(zero), greatest);
    IdProgram { id: never_null(&mut builder, id), builder }
}

/// The key as it was before it was set to zero where NULL.
fn without_zeroing(program: &Program, key: Nullable) -> Nullable {
    match program[key.value].op {
        Op::If { condition, then: value, .. } if condition == key.valid => Nullable { value, ..key },
        _ => key,
    }
}
