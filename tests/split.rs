//! Runs queries piece by piece on tables that are cut at random, as a cluster would, and compares with one process.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;
use std::path::Path;

use libtest_mimic::Trial;
use rand::prelude::*;
use segfuse::arrow::array::RecordBatch;
use segfuse::arrow::compute::cast;
use segfuse::arrow::datatypes::DataType;
use segfuse::internal::{Input, Route, Split};
use segfuse::{Backend, Control, ErrorKind, Result, Session};
use sqllogictest::{DefaultColumnType, Record};

use crate::support::{on_each_backend, printed, rows_of, trial, trials};

pub fn trials() -> Vec<Trial> {
    let mut trials = trials!("split": routes, refusals, text_is_dealt_by_value, only_what_is_read_changes_hands);
    trials.extend(on_each_backend("split::answers", answers));
    for path in crate::sql::files() {
        let name = format!("split::{}", crate::sql::name_of(&path));
        trials.push(trial(&name, move || every_query_is_right_or_refused(&path)));
    }
    trials
}

/// The rows of tables, by name.
type Tables = HashMap<String, Vec<RecordBatch>>;

fn rows_in(session: &Session, tables: &[String]) -> Result<Tables> {
    tables.iter().map(|name| Ok((name.clone(), session.table(name).collect()?))).collect()
}

/// Some may be empty.
fn blocks_of(batches: &[RecordBatch], rng: &mut StdRng) -> Vec<RecordBatch> {
    let mut blocks = vec![];
    for batch in batches {
        let mut ends =
            [0, batch.num_rows(), rng.random_range(0..=batch.num_rows()), rng.random_range(0..=batch.num_rows())];
        ends.sort();
        blocks.extend(ends.windows(2).map(|ends| batch.slice(ends[0], ends[1] - ends[0])));
    }
    blocks
}

fn run_in_pieces(split: &Split, tables: &Tables, rng: &mut StdRng) -> Result<Vec<RecordBatch>> {
    let mut results: Vec<Vec<RecordBatch>> = vec![];
    for piece in 0..split.pieces().len() {
        let reads = |is_wanted: fn(&Input) -> bool| split.pieces()[piece].inputs.iter().any(is_wanted);
        let is_on_workers = reads(|input| matches!(input, Input::Block(_) | Input::Share(_)));
        assert!(!is_on_workers || !reads(|input| matches!(input, Input::Table(_))), "a worker lacks a table:\n{split}");
        // For each run of the piece, the rows of each input.
        let mut runs = vec![vec![]];
        for (input, schema) in split.inputs(piece) {
            let shares: Vec<Vec<_>> = match input {
                Input::Block(name) => {
                    let columns =
                        schema.fields().iter().map(|it| tables[name][0].schema().index_of(it.name()).unwrap());
                    let columns: Vec<_> = columns.collect();
                    blocks_of(&tables[name], rng).iter().map(|block| vec![block.project(&columns).unwrap()]).collect()
                }
                Input::Share(senders) if split.pieces()[senders[0]].route == Some(Route::Blocks) => {
                    senders.iter().flat_map(|it| blocks_of(&results[*it], rng)).map(|block| vec![block]).collect()
                }
                Input::Share(senders) => {
                    let dealt = split.deal(senders[0], results[senders[0]].clone(), NonZeroU32::new(3).unwrap())?;
                    dealt.into_values().collect()
                }
                Input::Whole(sender) => vec![results[*sender].clone()],
                Input::Table(_) => unreachable!("the session has those"),
            };
            let with = |run: &Vec<_>, share: &Vec<_>| [&run[..], std::slice::from_ref(share)].concat();
            runs = runs.iter().flat_map(|run| shares.iter().map(|share| with(run, share))).collect();
        }
        results.push(
            runs.into_iter()
                .map(|inputs| split.run(piece, inputs, &Control::new()))
                .collect::<Result<Vec<_>>>()?
                .concat(),
        );
    }
    Ok(results.pop().unwrap())
}

fn in_any_order(batches: &[RecordBatch]) -> Vec<String> {
    let mut rows: Vec<_> = printed(batches).split("; ").map(String::from).collect();
    rows.sort();
    rows
}

/// With each of the file's tables in blocks, and with all of them.
fn every_query_is_right_or_refused(path: &Path) {
    let (session, mut rng) = (Session::builder().backend(Backend::Cpu).build().unwrap(), StdRng::seed_from_u64(1));
    let (mut tables, mut failures) = (Vec::<String>::new(), vec![]);
    for record in sqllogictest::parse_file::<DefaultColumnType>(path).unwrap() {
        let (Record::Query { sql, .. } | Record::Statement { sql, .. }) = record else { continue };
        let Ok(frame) = session.sql(&sql) else {
            let name = sql.strip_prefix("CREATE TABLE ").and_then(|rest| rest.split(' ').next());
            tables.extend(session.execute(&sql).ok().and(name).map(String::from));
            continue;
        };
        let is_named = |table: &String| sql.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == table);
        let named: Vec<_> = tables.iter().filter(|table| is_named(table)).cloned().collect();
        let expected = frame.collect().map(|rows| in_any_order(&rows)).map_err(|error| error.kind());
        for in_blocks in named.chunks(1).chain((named.len() > 1).then_some(&named[..])) {
            let Ok(rows) = rows_in(&session, in_blocks) else { continue };
            let found = frame.split(in_blocks).and_then(|split| run_in_pieces(&split, &rows, &mut rng));
            let is_refused =
                found.as_ref().is_err_and(|error| error.message().starts_with("the query cannot be split"));
            let found = found.map(|rows| in_any_order(&rows));
            if !is_refused && found.as_ref().map_err(|error| error.kind()) != expected.as_ref().map_err(|kind| *kind) {
                failures.push(format!("{sql}\nwith {in_blocks:?} in blocks gave {found:?}\ninstead of {expected:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

const TABLES: &str = "
    CREATE TABLE t AS SELECT i AS id, CASE WHEN i % 11 > 0 THEN i * i % 7 END AS k, i % 3 AS j, i * 37 % 101 AS v,
        ['oak', NULL, 'elm', '', 'ash'][i % 5 + 1] AS name, [0.0, -0.0, 'nan'::DOUBLE, -('nan'::DOUBLE), NULL][i % 5 + 1] AS zero,
        range(i % 4) AS xs, [[i % 2], NULL, []] AS nested, {a: i % 2, b: name} AS pair, (i % 9)::DECIMAL(30, 2) AS wide,
        CASE WHEN i < 30 THEN 9000000000000000000 ELSE -9000000000000000000 END AS huge
    FROM range(60) AS r(i);
    CREATE TABLE small AS FROM (VALUES (0, 'none'), (1, 'one'), (1, 'un'), (NULL, 'null'), (9, 'nine')) AS s(k, label)";

/// Each with where its pieces' rows go: shuffled by `k`eys, `g`athered, or left in `b`locks.
const QUERIES: &[(&str, &str)] = &[
    ("SELECT id, list_median(xs), upper(name) FROM t WHERE v > 9", ""),
    ("SELECT sum(list_median(xs)), count(*), avg(huge), sum(huge), min(name), max(pair), corr(v, id) FROM t", "g"),
    ("SELECT count(*), sum(v), min(name), stddev(v) FROM t WHERE v < 0", "g"),
    ("SELECT k, median(v), count(DISTINCT name), list(id ORDER BY v) FROM t GROUP BY k", "k"),
    ("SELECT zero, name, var_samp(v) FILTER (j = 1), max(wide), sum(wide) FROM t GROUP BY ALL", "k"),
    ("SELECT pair, wide, xs, count(*) FROM t GROUP BY ALL", "k"),
    ("SELECT DISTINCT zero FROM t", "k"),
    ("SELECT sum(m) FROM (SELECT median(v) AS m FROM t GROUP BY k)", "kg"),
    ("SELECT median(m) FROM (SELECT median(v) AS m FROM t GROUP BY k)", "kg"),
    ("SELECT j, median(m) FROM (SELECT j, median(v) AS m FROM t GROUP BY k, j) GROUP BY j", "kk"),
    ("SELECT k, j, max(r) FROM (SELECT *, rank() OVER (PARTITION BY k ORDER BY v) AS r FROM t) GROUP BY ALL", "k"),
    ("SELECT id, xs, lag(name) OVER (PARTITION BY k ORDER BY id), median(v) OVER (PARTITION BY pair) FROM t", "kk"),
    ("SELECT k, rank() OVER (ORDER BY median(v)) FROM t GROUP BY k", "kg"),
    ("SELECT id, name FROM t ORDER BY pair DESC, v LIMIT 5 OFFSET 3", "g"),
    ("SELECT k, mad(v) AS m FROM t GROUP BY k ORDER BY m, k", "kg"),
    ("SELECT count(*) FROM (FROM t LIMIT 7)", "g"),
    ("SELECT j, list(e ORDER BY id, e), count(DISTINCT e) FROM t, unnest(nested) AS u(e) GROUP BY j", "k"),
    ("SELECT label, median(v) FROM t LEFT JOIN small USING (k) GROUP BY label", "gk"),
    ("SELECT id, label FROM small JOIN t ON t.k IS NOT DISTINCT FROM small.k", "g"),
    ("SELECT id, label FROM t LEFT JOIN small ON t.k = small.k AND v > length(label) * 20", "g"),
    ("SELECT id FROM t WHERE v > (SELECT avg(v) FROM t) AND k IN (SELECT k FROM small)", "ggg"),
    ("SELECT id FROM t WHERE name = (SELECT name FROM t WHERE id = 42)", "gg"),
    ("SELECT id, v - m FROM t JOIN (SELECT pair, median(v) AS m FROM t GROUP BY pair) USING (pair)", "kg"),
    ("SELECT k, j, sum(v) FROM t GROUP BY ROLLUP (k, j)", "kkgbbb"),
    ("WITH s AS (SELECT k, avg(v) AS a FROM t GROUP BY k) SELECT k FROM s WHERE a = (SELECT max(a) FROM s)", "kbgg"),
    // The division fails only in rows that are dropped after the shuffle.
    ("SELECT k, median(100 // j) FILTER (j > 0) FROM t GROUP BY k", "k"),
    ("SELECT q FROM (SELECT j, 100 // j AS q FROM t ORDER BY j DESC LIMIT 50) WHERE j > 0", "g"),
];

fn session(backend: Backend) -> Session {
    let session = Session::builder().backend(backend).build().unwrap();
    session.execute(TABLES).unwrap();
    session
}

fn split(session: &Session, sql: &str) -> Result<Split> {
    session.sql(sql)?.split(&["t".into()])
}

fn answers(backend: Backend) {
    let (session, mut rng) = (session(backend), StdRng::seed_from_u64(2));
    let tables = rows_in(&session, &["t".into()]).unwrap();
    for (sql, _) in QUERIES {
        let (expected, split) = (session.sql(sql).unwrap().collect().unwrap(), split(&session, sql).unwrap());
        for _ in 0..3 {
            let found = run_in_pieces(&split, &tables, &mut rng).unwrap_or_else(|error| panic!("{sql}\n{error}"));
            assert_eq!(found[0].schema(), expected[0].schema(), "{sql}");
            match sql.rsplit(')').next().unwrap().contains("ORDER BY") {
                true => assert_eq!(printed(&found), printed(&expected), "{sql}"),
                false => assert_eq!(in_any_order(&found), in_any_order(&expected), "{sql}"),
            }
        }
    }
}

fn routes() {
    let session = session(Backend::Cpu);
    for (sql, expected) in QUERIES {
        let split = split(&session, sql).unwrap_or_else(|error| panic!("{error}"));
        let letters = split.pieces().iter().flat_map(|piece| &piece.route).map(|route| match route {
            Route::Keys(_) => 'k',
            Route::Whole => 'g',
            Route::Blocks => 'b',
        });
        assert_eq!(letters.collect::<String>(), *expected, "{sql}\n{split}");
    }
}

fn refusals() {
    let session = session(Backend::Cpu);
    for (sql, reason) in [
        ("SELECT median(v) FROM t", "`median(v)` has no GROUP BY"),
        ("SELECT count(DISTINCT v) FROM t", "SELECT DISTINCT"),
        ("SELECT rank() OVER (ORDER BY v) FROM t", "has no PARTITION BY"),
        ("SELECT first(v) FROM t GROUP BY k", "`first(v)` depends on the order of the rows"),
        ("SELECT list(v)[1] FROM t GROUP BY k", "depends on the order of the rows"),
        ("SELECT row_number() OVER (PARTITION BY k) FROM t", "depends on the order of the rows"),
        ("SELECT sum(v) OVER (PARTITION BY k ROWS 1 PRECEDING) FROM t", "depends on the order of the rows"),
        ("SELECT a.v FROM t AS a JOIN t AS b USING (id)", "both sides of a join"),
        ("SELECT label FROM small LEFT JOIN t USING (k)", "whether they match in any block"),
        ("SELECT label FROM small WHERE k IN (SELECT k FROM t)", "all the rows of a subquery"),
    ] {
        let error = split(&session, sql).err().unwrap_or_else(|| panic!("{sql} was split"));
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(reason), "{sql}\n{error}");
    }
}

fn text_is_dealt_by_value() {
    let session = session(Backend::Cpu);
    let split = split(&session, "SELECT name, median(v) FROM t GROUP BY name").unwrap();
    let rows = session.sql("SELECT name, v FROM t").unwrap().collect().unwrap().remove(0);
    let dictionary = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8View.into());
    let layouts = [DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View, dictionary];
    let mut buckets = HashMap::new();
    // Each block meets the words in another order.
    for (first, layout) in layouts.iter().enumerate() {
        let [names, values] = [0, 1].map(|column| rows.column(column).slice(first, 5));
        let block = RecordBatch::try_from_iter([("name", cast(&names, layout).unwrap()), ("v", values)]).unwrap();
        let sent = split.run(0, vec![vec![block]], &Control::new()).unwrap();
        for (bucket, rows) in split.deal(0, sent, NonZeroU32::new(1000).unwrap()).unwrap() {
            rows_of(&rows)
                .iter()
                .for_each(|row| assert_eq!(*buckets.entry(row[0].to_string()).or_insert(bucket), bucket));
        }
    }
    assert_eq!(buckets.into_values().collect::<HashSet<_>>().len(), 5);
}

fn only_what_is_read_changes_hands() {
    let session = session(Backend::Cpu);
    let split = split(&session, "SELECT k, median(list_sum(xs)) FROM t WHERE j = 0 GROUP BY k").unwrap();
    let (read, sent) = (split.inputs(0)[0].1, &split.pieces()[0].plan.schema);
    assert_eq!([read.fields().len(), sent.fields().len()], [3, 2]);
    assert!(sent.fields().iter().all(|field| field.data_type().is_integer()));
    let block = session.sql("SELECT k, xs, j FROM t").unwrap().collect().unwrap();
    assert_eq!(
        split.run(0, vec![block], &Control::new()).unwrap().iter().map(RecordBatch::num_rows).sum::<usize>(),
        20
    );
}
