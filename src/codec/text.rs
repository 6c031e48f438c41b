//! Text to codes, and back.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use rayon::prelude::*;
use segfuse_ir::{Context, Error, Result};

use super::dictionary::{Dictionary, Words};
use crate::tuning::WORDS_PER_CHECK;

/// Each array's codes. Arrays of one column have one type.
pub(super) fn encode(arrays: &[ArrayRef], dictionary: &mut Dictionary, context: &Context) -> Result<Vec<ArrayRef>> {
    if arrays.iter().any(|array| array.as_any_dictionary_opt().is_some()) {
        return encode_dictionaries(arrays, dictionary, context);
    }
    // Threads only read the dictionary. The words that they miss go in between rounds, so later rounds miss few.
    let mut encoded = Vec::with_capacity(arrays.len());
    for round in arrays.chunks(rayon::current_num_threads()) {
        let known = dictionary.len();
        let found: Vec<_> = round.par_iter().map(|array| look_up(array, dictionary, context)).collect::<Result<_>>()?;
        let added: Vec<_> =
            found.iter().map(|(_, missed)| dictionary.intern_all(missed, context)).collect::<Result<_>>()?;
        encoded.par_extend(found.into_par_iter().zip(added).zip(round).map(|(((mut codes, _), added), array)| {
            if !added.is_empty() {
                let missed = codes.iter_mut().filter(|code| **code as usize >= known);
                missed.for_each(|code| *code = added[*code as usize - known]);
            }
            Arc::new(UInt32Array::new(codes.into(), array.nulls().cloned())) as ArrayRef
        }));
    }
    Ok(encoded)
}

/// The array's codes, as [`Dictionary::look_up`] gives them, and the words that the dictionary lacks.
fn look_up(array: &ArrayRef, dictionary: &Dictionary, context: &Context) -> Result<(Vec<u32>, Words)> {
    let (mut codes, mut missed) = (context.allocate(array.len())?, Words::default());
    let add = |text: Option<&str>| {
        if codes.len() % WORDS_PER_CHECK == 0 {
            context.proceed()?;
        }
        text.map_or(Ok(0), |text| dictionary.look_up(text, &mut missed)).map(|code| codes.push(code))
    };
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().try_for_each(add)?,
        DataType::LargeUtf8 => array.as_string::<i64>().iter().try_for_each(add)?,
        DataType::Utf8View => array.as_string_view().iter().try_for_each(add)?,
        other => return Err(Error::internal(format!("{other} is not text"))),
    }
    Ok((codes, missed))
}

/// Looks each entry up once, however many arrays share it. A NULL entry gives NULL, and equal entries one code.
fn encode_dictionaries(arrays: &[ArrayRef], dictionary: &mut Dictionary, context: &Context) -> Result<Vec<ArrayRef>> {
    let (mut entries, mut seen) = (vec![], HashMap::new());
    let keyed = arrays.iter().map(|array| {
        let array = array.as_any_dictionary();
        let index = *seen.entry(Arc::as_ptr(array.values()).addr()).or_insert_with(|| {
            entries.push(array.values().clone());
            entries.len() - 1
        });
        (array.keys(), index)
    });
    let keyed: Vec<_> = keyed.collect();
    let codes = encode(&entries, dictionary, context)?;
    let taken = keyed.into_par_iter().map(|(keys, index)| arrow::compute::take(&codes[index], keys, None));
    taken.collect::<Result<_, _>>().map_err(Error::internal)
}

/// The text of `codes`, or nothing if it is too much for one array. A code under a NULL list may be any number.
pub(super) fn decode(codes: &UInt32Array, dictionary: &Dictionary, context: &Context) -> Result<Option<ArrayRef>> {
    let words = || codes.iter().map(|code| code.and_then(|code| dictionary.word(code)).unwrap_or_default());
    let total: usize = words().map(<[u8]>::len).sum();
    if total > i32::MAX as usize {
        return Ok(None);
    }
    let mut bytes: Vec<u8> = context.allocate(total)?;
    let offsets = OffsetBuffer::from_lengths(words().inspect(|word| bytes.extend_from_slice(word)).map(<[u8]>::len));
    Ok(Some(Arc::new(StringArray::try_new(offsets, bytes.into(), codes.nulls().cloned()).map_err(Error::internal)?)))
}
