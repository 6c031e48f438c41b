//! Turns an unbound query into stages: bind, rewrite, fuse.
//!
//! Internal to segfuse: any release may change this crate.

mod bind;
mod catalog;
mod conditions;
mod constants;
mod explain;
mod expr;
mod functions;
mod fuse;
mod logical;
mod lower;
mod plan;
mod print;
pub mod query;
mod rules;
pub mod split;
pub mod states;
mod tuning;
mod types;
mod window;

use std::sync::Arc;

use segfuse_ir::{Context, Result};

pub use self::catalog::{Catalog, FileOption, Files, Named, OptionValue};
pub use self::functions::{Example, examples, function_reference};
pub use self::plan::*;
use self::query::Query;

/// Plans `query`, unless `context` is cancelled meanwhile.
pub fn plan(query: &Arc<Query>, catalog: &mut dyn Catalog, options: Options, context: Context) -> Result<Plan> {
    let (mut logical, schema) = bind::bind(query, catalog, &context)?;
    if options.rewrite {
        rules::rewrite(&mut logical, &context, |_, _| {})?;
    }
    Ok(Plan { steps: fuse::fuse(logical, options, context)?, schema: schema.into() })
}

/// The logical plan as it was bound, and after each rule that changed it.
pub fn rewrites(query: &Arc<Query>, catalog: &mut dyn Catalog) -> Result<Vec<(&'static str, String)>> {
    let context = Context::default();
    let (mut logical, _) = bind::bind(query, catalog, &context)?;
    let mut plans = vec![("bound", logical.to_string())];
    rules::rewrite(&mut logical, &context, |rule, plan| plans.push((rule, plan.to_string())))?;
    plans.dedup_by(|later, earlier| later.1 == earlier.1);
    Ok(plans)
}
