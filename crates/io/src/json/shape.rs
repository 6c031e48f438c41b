//! What all the JSON values in one place have in common.

use std::collections::HashMap;
use std::fmt;

use arrow::compute::kernels::cast_utils::{Parser, string_to_datetime};
use arrow::datatypes::{DataType, Date32Type, Field, TimeUnit};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::values::UTC;

/// An object with more keys than this uses them as data, and would make as many columns.
const MAX_KEYS: usize = 10_000;

const BOOLEAN: u16 = 1;
const NEGATIVE: u16 = 1 << 1;
const SMALL: u16 = 1 << 2;
/// Too large for a signed integer.
const LARGE: u16 = 1 << 3;
const FLOAT: u16 = 1 << 4;
/// Text that spells one of the floats that JSON lacks.
const NOT_FINITE: u16 = 1 << 5;
const DATE: u16 = 1 << 6;
const TIMESTAMP: u16 = 1 << 7;
const ZONED: u16 = 1 << 8;
const TEXT: u16 = 1 << 9;
const ARRAY: u16 = 1 << 10;
const OBJECT: u16 = 1 << 11;

const NUMBER: u16 = NEGATIVE | SMALL | LARGE | FLOAT;
const STRING: u16 = DATE | TIMESTAMP | ZONED | TEXT;
const KINDS: [(u16, &str); 5] =
    [(BOOLEAN, "a boolean"), (NUMBER, "a number"), (STRING, "text"), (ARRAY, "a list"), (OBJECT, "an object")];

/// The number of a file, and the byte in it at which a row starts.
pub(super) type Origin = (usize, u64);

#[derive(Debug, Default)]
pub(super) struct Shape {
    seen: u16,
    /// The first row with each of the [`KINDS`].
    firsts: [Option<Origin>; KINDS.len()],
    first_fraction: Option<Origin>,
    items: Option<Box<Shape>>,
    pub keys: Vec<(String, Shape)>,
    positions: HashMap<String, usize>,
}

impl Shape {
    pub fn key(&mut self, key: &str) -> usize {
        self.positions.get(key).copied().unwrap_or_else(|| {
            self.positions.insert(key.into(), self.keys.len());
            self.keys.push((key.into(), Self::default()));
            self.keys.len() - 1
        })
    }

    pub fn merge(&mut self, later: Self) {
        self.seen |= later.seen;
        self.firsts.iter_mut().zip(later.firsts).for_each(|(first, later)| *first = first.or(later));
        self.first_fraction = self.first_fraction.or(later.first_fraction);
        if let Some(items) = later.items {
            self.items.get_or_insert_default().merge(*items);
        }
        for (key, shape) in later.keys {
            let position = self.key(&key);
            self.keys[position].1.merge(shape);
        }
    }

    /// The first two kinds of value that were found in one place, here or within.
    pub fn conflict(&self) -> Option<[(Origin, &'static str); 2]> {
        let found = self.firsts.iter().zip(KINDS).filter_map(|(first, (_, kind))| Some(((*first)?, kind)));
        let mut found: Vec<_> = found.collect();
        found.sort();
        let mut within = self.items.as_deref().into_iter().chain(self.keys.iter().map(|(_, shape)| shape));
        found.first_chunk().copied().or_else(|| within.find_map(Self::conflict))
    }

    /// The first row with a fraction that Arrow would silently cut off to make it `declared`.
    pub fn lost_fraction(&self, declared: &DataType) -> Option<Origin> {
        match declared {
            DataType::List(item) => self.items.as_ref()?.lost_fraction(item.data_type()),
            other => self.first_fraction.filter(|_| other.is_integer()),
        }
    }

    pub fn data_type(&self) -> DataType {
        let only = |kinds: u16| self.seen != 0 && self.seen & !kinds == 0;
        let timestamp = |zone| DataType::Timestamp(TimeUnit::Microsecond, zone);
        match () {
            () if only(BOOLEAN) => DataType::Boolean,
            () if only(NEGATIVE | SMALL) => DataType::Int64,
            () if only(SMALL | LARGE) => DataType::UInt64,
            () if only(NUMBER | NOT_FINITE) => DataType::Float64,
            () if only(DATE) => DataType::Date32,
            () if only(DATE | TIMESTAMP) => timestamp(None),
            () if only(DATE | TIMESTAMP | ZONED) => timestamp(Some(UTC.into())),
            () if only(ARRAY) => {
                let items = self.items.as_ref().filter(|items| items.seen != 0);
                DataType::new_list(items.map_or(DataType::Int64, |items| items.data_type()), true)
            }
            () if only(OBJECT) => DataType::Struct(
                self.keys.iter().map(|(key, shape)| Field::new(key, shape.data_type(), true)).collect(),
            ),
            () => DataType::Utf8,
        }
    }
}

/// Takes one value of the row at `origin` into a shape.
pub(super) struct Observer<'a> {
    pub shape: &'a mut Shape,
    pub origin: Origin,
}

impl Observer<'_> {
    fn see<E>(&mut self, flag: u16) -> Result<(), E> {
        if self.shape.seen & flag == 0 {
            self.shape.seen |= flag;
            let firsts = self.shape.firsts.iter_mut().zip(KINDS).filter(|(_, (flags, _))| flags & flag != 0);
            firsts.for_each(|(first, _)| *first = first.or(Some(self.origin)));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Observer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Observer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(mut self, _: bool) -> Result<(), E> {
        self.see(BOOLEAN)
    }

    fn visit_i64<E>(mut self, _: i64) -> Result<(), E> {
        self.see(NEGATIVE)
    }

    fn visit_u64<E>(mut self, value: u64) -> Result<(), E> {
        self.see(if i64::try_from(value).is_ok() { SMALL } else { LARGE })
    }

    fn visit_f64<E>(mut self, value: f64) -> Result<(), E> {
        self.shape.first_fraction = self.shape.first_fraction.or((value.fract() != 0.0).then_some(self.origin));
        self.see(FLOAT)
    }

    fn visit_str<E>(mut self, text: &str) -> Result<(), E> {
        if self.shape.seen & TEXT == 0 { self.see(kind_of_text(text)) } else { Ok(()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.see(ARRAY)?;
        let shape = self.shape.items.get_or_insert_default();
        while items.next_element_seed(Observer { shape, origin: self.origin })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        self.see(OBJECT)?;
        let mut likely = 0;
        while let Some(position) = entries.next_key_seed(Key { shape: self.shape, likely })? {
            if position == MAX_KEYS {
                return Err(Error::custom(format_args!("objects have more than {MAX_KEYS} different keys")));
            }
            entries.next_value_seed(Observer { shape: &mut self.shape.keys[position].1, origin: self.origin })?;
            likely = position + 1;
        }
        Ok(())
    }
}

fn kind_of_text(text: &str) -> u16 {
    const DATE_LENGTH: usize = "2013-01-01".len();
    match text.as_bytes() {
        b"NaN" | b"Infinity" | b"-Infinity" => NOT_FINITE,
        [_, _, _, _, b'-', _, _, b'-', _, _] if Date32Type::parse(text).is_some() => DATE,
        [_, _, _, _, b'-', _, _, b'-', _, _, _, ..] if string_to_datetime(&chrono::Utc, text).is_ok() => {
            let is_clock = text.bytes().skip(DATE_LENGTH + 1).all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.'));
            if is_clock { TIMESTAMP } else { ZONED }
        }
        _ => TEXT,
    }
}

/// Finds a key's position. Rows mostly have their keys in one order.
struct Key<'a> {
    shape: &'a mut Shape,
    likely: usize,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<usize, E> {
        let is_likely = self.shape.keys.get(self.likely).is_some_and(|(likely, _)| likely == key);
        Ok(if is_likely { self.likely } else { self.shape.key(key) })
    }
}
