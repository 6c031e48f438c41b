//! Names of their own for columns that share one.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};

/// A second `x` becomes `x_1`. Two names are the same if they have the same `key`.
pub(crate) fn apart(names: impl Iterator<Item = String>, key: fn(&str) -> String) -> impl Iterator<Item = String> {
    let mut taken = HashSet::new();
    names.map(move |name| {
        let mut candidates = std::iter::once(name.clone()).chain((1..).map(|number| format!("{name}_{number}")));
        candidates.find(|candidate| taken.insert(key(candidate))).unwrap_or_default()
    })
}

/// For Parquet and JSON, whose readers refuse or drop a column that has another's name.
pub(crate) fn named_apart(schema: &Schema) -> SchemaRef {
    let names = apart(schema.fields().iter().map(|field| field.name().clone()), str::to_owned);
    let fields = schema.fields().iter().zip(names).map(|(field, name)| Field::clone(field).with_name(name));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
