//! What a long-running service meets: memory after many varied queries, and the wait for one that is cancelled.

use std::time::{Duration, Instant};

use segfuse::arrow::array::AsArray;
use segfuse::arrow::datatypes::Int64Type;
use segfuse::{Backend, Control, ErrorKind, Session};

use crate::engine::milliseconds;
use crate::{Result, memory};

const ROUNDS: usize = 10;
const QUERIES_IN_ROUND: usize = 1000;
const THREADS: usize = 16;
const GROUPS: i64 = 100;
const GROUP_ROWS: i64 = 101;

/// An operation on `v` and a constant, in SQL and in Rust.
type Step = (&'static str, fn(i64, i64) -> i64);

const STEPS: [Step; 4] = [
    ("({v} + {c})", |v, c| v + c),
    ("({v} * {c})", |v, c| v * c),
    ("({v} % {c})", |v, c| v % c),
    ("least({v}, {c})", i64::min),
];

/// With so many steps in each form, there are more kernels than stay loaded.
const DEPTH: usize = 4;

/// Each sums the groups' medians of an expression.
const FORMS: [&str; 2] = [
    "SELECT sum(m)::BIGINT FROM (SELECT median({e}) AS m FROM t GROUP BY k)",
    "SELECT sum(list_median(list_transform(xs, lambda v: {e})))::BIGINT FROM lists",
];

const CANCELLED_AFTER_MS: [u64; 4] = [10, 100, 400, 1600];

pub fn report(backend: Backend) -> Result<()> {
    let session = Session::builder().backend(backend).memory_limit(2 << 30).build()?;
    report_memory(&session)?;
    report_cancelling(&session)
}

fn report_memory(session: &Session) -> Result<()> {
    session.execute(&format!(
        "CREATE TABLE t AS SELECT v % {GROUPS} AS k, v FROM range({GROUPS} * {GROUP_ROWS}) AS r(v);
         CREATE TABLE lists AS SELECT list(v) AS xs FROM t GROUP BY k"
    ))?;
    println!("| queries | host, MB | device, MB |\n|---|---|---|");
    for end in (1..=ROUNDS).map(|round| round * QUERIES_IN_ROUND) {
        std::thread::scope(|scope| {
            let numbers = |thread| (end - QUERIES_IN_ROUND + thread..end).step_by(THREADS);
            let start = |thread| scope.spawn(move || numbers(thread).try_for_each(|number| check(session, number)));
            let threads: Vec<_> = (0..THREADS).map(start).collect();
            threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| "a query panicked")?)
        })?;
        let [host, device] = [memory::resident(), memory::used_on_device()]
            .map(|bytes| bytes.map(|bytes| (bytes / 1_000_000).to_string()).unwrap_or_default());
        println!("| {end} | {host} | {device} |");
    }
    Ok(())
}

/// The digits of `number` choose a query's form and steps, and no two queries have the same constant.
fn check(session: &Session, number: usize) -> Result<()> {
    let (form, constant) = (FORMS[number % FORMS.len()], number as i64 + 2);
    let digit = |place| number / FORMS.len() / STEPS.len().pow(place as u32) % STEPS.len();
    let steps: [_; DEPTH] = std::array::from_fn(|place| (STEPS[digit(place)], constant / (1 + 9 * place as i64) + 2));
    let written = |v: String, ((sql, _), c): &(Step, i64)| sql.replace("{v}", &v).replace("{c}", &c.to_string());
    let sql = form.replace("{e}", &steps.iter().fold("v".into(), written));
    let median = |key| {
        let value = |row| steps.iter().fold(row * GROUPS + key, |v, ((_, apply), c)| apply(v, *c));
        *(0..GROUP_ROWS).map(value).collect::<Vec<_>>().select_nth_unstable(GROUP_ROWS as usize / 2).1
    };
    let expected: i64 = (0..GROUPS).map(median).sum();
    let found = session.execute(&sql)?.batches()[0].column(0).as_primitive::<Int64Type>().value(0);
    // Medians are summed as doubles.
    let agrees = (found - expected).abs() <= expected >> 40;
    if agrees { Ok(()) } else { Err(format!("{sql} gave {found}, not {expected}").into()) }
}

fn report_cancelling(session: &Session) -> Result<()> {
    let rows = "FROM (SELECT i % 1000 AS k, i * 7919 % 1000003 AS v FROM range(4000000000) AS r(i))";
    let windows: Vec<_> = (2..900).map(|keys| format!("sum(v) OVER (PARTITION BY v % {keys})")).collect();
    let queries = [
        ("group", format!("SELECT median(v) {rows} GROUP BY k")),
        ("sort", format!("SELECT v {rows} ORDER BY v OFFSET 3999999999")),
        ("window", format!("SELECT sum(m) FROM (SELECT median(v) OVER (PARTITION BY k) AS m {rows})")),
        ("join", "SELECT sum(a.v * b.v % 7 + c.v) FROM t AS a, t AS b, t AS c".into()),
        ("planning", format!("SELECT {} {rows}", windows.join(", "))),
    ];
    println!("\n| cancelled | longest wait, ms |\n|---|---|");
    for (name, sql) in queries {
        let waits = CANCELLED_AFTER_MS.iter().map(|ms| wait_for_cancelled(session, &sql, Duration::from_millis(*ms)));
        let longest = waits.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or_default();
        println!("| {name} | {:.0} |", milliseconds(longest));
    }
    Ok(())
}

fn wait_for_cancelled(session: &Session, sql: &str, after: Duration) -> Result<Duration> {
    let control = Control::new();
    std::thread::scope(|scope| {
        let query = scope.spawn(|| session.controlled_by(&control).execute(sql));
        std::thread::sleep(after);
        let cancelled = Instant::now();
        control.cancel();
        match query.join().map_err(|_| "a query panicked")? {
            Err(error) if error.kind() == ErrorKind::Cancelled => Ok(cancelled.elapsed()),
            Err(error) => Err(error.into()),
            Ok(_) => Err(format!("{sql} ended before it was cancelled").into()),
        }
    })
}
