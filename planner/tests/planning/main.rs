//! What queries plan to. Their answers are tested where there is a backend to run them.

mod fusion;
mod golden;
mod reference;
mod refusals;
mod relations;
mod scaling;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use segfuse_ir::{Error, Op, Result, Stage};
use segfuse_planner::query::{Cached, Name, Query};
use segfuse_planner::{Catalog, Files, Named, Options, Plan, Step, Table};

/// Every name is a table of the same columns; the longer the name, the more rows.
struct Tables;

impl Catalog for Tables {
    fn named(&mut self, name: &Name) -> Result<Named> {
        let schema = Schema::new(vec![
            Field::new("k", DataType::Int32, false),
            Field::new("v", DataType::Float32, false),
            Field::new("i", DataType::Int32, true),
            Field::new("name", DataType::Utf8, true),
            Field::new("day", DataType::Date32, true),
            Field::new("price", DataType::Decimal128(9, 2), true),
            Field::new("xs", DataType::new_list(DataType::Float32, false), false),
            Field::new("ns", DataType::new_list(DataType::Int32, true), true),
        ]);
        Ok(Named::Table(Table {
            id: 0,
            name: name.text.clone(),
            schema: schema.into(),
            rows: Some(1000 * name.text.len() as u64),
        }))
    }

    fn files(&mut self, _: &Files) -> Result<Table> {
        Err(Error::invalid("there are no files"))
    }

    fn cached(&mut self, _: &Cached) -> Result<Table> {
        Err(Error::invalid("nothing is cached"))
    }
}

const OPTIMISED: Options = Options { rewrite: true, fuse: true };

fn parse(sql: &str) -> Arc<Query> {
    match segfuse_sql::Script::new(sql).unwrap().next().unwrap().unwrap().body {
        segfuse_sql::Body::Query(query) => query,
        other => panic!("not a query: {other:?}"),
    }
}

fn try_plan(sql: &str, options: Options) -> Result<Plan> {
    segfuse_planner::plan(&parse(sql), &mut Tables, options, Default::default())
}

fn plan(sql: &str) -> Plan {
    try_plan(sql, OPTIMISED).unwrap_or_else(|error| panic!("{error}"))
}

fn stages(plan: &Plan) -> Vec<&Stage> {
    plan.steps.iter().filter_map(|step| if let Step::Run(run) = step { Some(&run.stage) } else { None }).collect()
}

fn count(plan: &Plan, wanted: impl Fn(&Op) -> bool) -> usize {
    stages(plan).iter().flat_map(|stage| stage.program.nodes()).filter(|(_, node)| wanted(&node.op)).count()
}
