//! The builder against the SQL that it stands for.

use segfuse::WindowBound::{CurrentRow, Following, Preceding, Unbounded};
use segfuse::arrow::datatypes::DataType;
use segfuse::{Backend, ErrorKind, ExplainFormat, Expr, Frame, JoinKind, Session, Window};
use segfuse::{call, col, count_rows, dense_rank, list, lit, null, rank, row_number, when};

use super::{Tests, answer, named, printed, session_with};

pub const TESTS: Tests = named![
    steps_plan_like_sql,
    row_expressions_answer_like_sql,
    list_functions_answer_like_sql,
    aggregates_answer_like_sql,
    frame_steps_answer_like_sql,
    joins_and_unions_answer_like_sql,
    windows_answer_like_sql,
    grouping_sets_answer_like_sql,
    times_texts_and_structs_answer_like_sql,
    a_frame_is_a_scalar,
    errors_wait_for_the_plan,
    errors_name_the_line_that_made_them,
    deep_chains_run_or_are_refused,
];

const TABLE: &str = "CREATE TABLE t AS SELECT id, k, v::FLOAT AS v, xs FROM (VALUES
    (1, 'b', 0.1, [3, 1, 2]), (2, 'a', 0.7, [5, NULL, -5, 5]), (3, 'b', 0.4, [8]), (4, 'b', NULL, NULL), (5, NULL, -2, [0, 9])
) AS t(id, k, v, xs)";

/// The stages and their programs, without the lines that word them as they were written.
fn programs(frame: &Frame) -> Vec<String> {
    let plan = frame.explain_as(ExplainFormat::Programs).unwrap();
    plan.lines().filter(|line| !line.starts_with(' ') || line.trim_start().starts_with('|')).map(String::from).collect()
}

fn steps_plan_like_sql(backend: Backend) {
    let session = session_with(backend, TABLE);
    let t = session.table("t");
    let median = col("v").filter(col("v").gt(0.25)).sort().median().alias("m");
    let list_median = col("xs").list().filter(|x| x.gt(0)).list().sort().list().median();
    for (built, sql) in [
        (
            t.group_by(["k"]).agg([median]).select([col("m").sum()]),
            "SELECT sum(m) FROM (SELECT k, median(v) FILTER (WHERE v > 0.25) AS m FROM t GROUP BY k)",
        ),
        (
            t.filter(col("v").gt(0)).group_by(["k", "id"]).agg([col("v").median().alias("m")]).select([col("m").sum()]),
            "SELECT sum(m) FROM (SELECT median(v) AS m FROM t WHERE v > 0 GROUP BY k, id)",
        ),
        (t.select([list_median.sum()]), "SELECT sum(list_median(list_filter(xs, lambda x: x > 0))) FROM t"),
        (t.order_by([col("v").desc()]).limit(2), "SELECT * FROM t ORDER BY v DESC LIMIT 2"),
    ] {
        let written = session.sql(sql).unwrap();
        assert_eq!(programs(&built), programs(&written), "{sql}");
        assert_eq!(printed(&built), printed(&written), "{sql}");
    }
}

/// Selects all `columns` at once, each way.
fn assert_selects(backend: Backend, columns: impl IntoIterator<Item = (Expr, impl AsRef<str>)>) {
    let session = session_with(backend, TABLE);
    let (built, written): (Vec<_>, Vec<_>) =
        columns.into_iter().map(|(expr, sql)| (expr, sql.as_ref().to_owned())).unzip();
    assert_eq!(
        printed(&session.table("t").select(built)),
        answer(&session, &format!("SELECT {} FROM t", written.join(", ")))
    );
}

fn row_expressions_answer_like_sql(backend: Backend) {
    let (id, v) = (|| col("id"), || col("v"));
    assert_selects(
        backend,
        [
            ((id() + 1) * 2 - id() % 2, "(id + 1) * 2 - id % 2"),
            (-id() / 2, "-id / 2"),
            (id().int_div(2).pow(2).sqrt(), "sqrt((id // 2) ^ 2)"),
            (v().eq(0.1).or(v().ge(0.7_f32)), "v = 0.1 OR v >= 0.7"),
            (id().lt(4).and(id().ne(2)).and(!id().le(1)), "id < 4 AND id <> 2 AND NOT id <= 1"),
            (v().between(0, 0.5), "v BETWEEN 0 AND 0.5"),
            (v().lt(f64::INFINITY), "v < 'inf'::DOUBLE"),
            (col("k").is_in(["a", "it's"]), "k IN ('a', 'it''s')"),
            (col("k").is_null().or(v().is_not_null()), "k IS NULL OR v IS NOT NULL"),
            (v().coalesce(9).abs().round(0), "round(abs(coalesce(v, 9)), 0)"),
            (id().least(4).greatest(lit(None::<i32>)), "greatest(least(id, 4), NULL)"),
            (v().cast(DataType::Int8), "v::TINYINT"),
            (v().try_cast(DataType::UInt8), "TRY_CAST(v AS UTINYINT)"),
            (
                when(id().eq(1)).then("one").when(id().gt(3)).then(col("k")).otherwise(null()),
                "CASE WHEN id = 1 THEN 'one' WHEN id > 3 THEN k END",
            ),
            (call("nullif", [id(), lit(2)]), "nullif(id, 2)"),
        ],
    );
}

fn list_functions_answer_like_sql(backend: Backend) {
    let xs = || col("xs").list();
    let known = || xs().transform(|x| x.coalesce(0));
    assert_selects(
        backend,
        [
            (xs().len(), "len(xs)"),
            (xs().get(-1), "xs[-1]"),
            (xs().slice(2, col("id")), "xs[2:id]"),
            (xs().select(xs().grade_up()), "list_sort(xs)"),
            (xs().reverse_sort(), "list_sort(xs, 'DESC')"),
            (xs().reverse().list().cumsum(), "list_cumsum(list_reverse(xs))"),
            (xs().distinct().list().sort(), "list_sort(list_distinct(xs))"),
            (xs().contains(5), "5 IN xs"),
            (xs().position(2), "list_position(xs, 2)"),
            (xs().concat(list([7, 8])).list().append(col("id")), "list_append(list_concat(xs, [7, 8]), id)"),
            (known().list().dot_product(known()), "list_sum([coalesce(x * x, 0)::DOUBLE FOR x IN xs])"),
            (xs().filter_indexed(|x, i| x.gt(i)), "[x FOR x, i IN xs IF x > i]"),
            (xs().transform_indexed(|x, i| x * i + col("id")), "[x * i + id FOR x, i IN xs]"),
            (xs().filter(|x| x.gt(xs().transform(|y| y * 2).list().min())), "[x FOR x IN xs IF x > 2 * list_min(xs)]"),
            (xs().reduce(|a, x| a * 10 + x), "list_reduce(xs, lambda a, x: a * 10 + x)"),
            (xs().fold(1, |a, x| a - x), "list_reduce(xs, lambda a, x: a - x, 1)"),
        ],
    );
}

fn aggregates_answer_like_sql(backend: Backend) {
    macro_rules! both_forms {
        ($($name:ident($($argument:literal)?)),*) => {
            assert_selects(backend, [$((col("id").$name($($argument)?), concat!(stringify!($name), "(id" $(, ", ", $argument)?, ")"))),*]);
            assert_selects(backend, [$((
                col("xs").list().$name($($argument)?),
                concat!("list_aggregate(xs, '", stringify!($name), "'" $(, ", ", $argument)?, ")"),
            )),*]);
        };
    }
    both_forms! {
        count(), sum(), product(), avg(), min(), max(), median(), quantile_cont(0.3), quantile_disc(0.3), mad(), mode(),
        stddev_samp(), stddev_pop(), var_samp(), var_pop(), first(), last()
    }
    assert_selects(
        backend,
        [
            (count_rows(), "count(*)"),
            (col("k").distinct().filter(col("id").gt(1)).count(), "count(DISTINCT k) FILTER (WHERE id > 1)"),
            (col("v").filter(col("id").gt(1)).sort().to_list(), "list(v ORDER BY v) FILTER (WHERE id > 1)"),
            (col("id").sort_by([col("v").desc().nulls_first()]).first(), "first(id ORDER BY v DESC NULLS FIRST)"),
            (col("id").arg_min(col("v")) - col("id").arg_max(col("v")), "arg_min(id, v) - arg_max(id, v)"),
            (col("id").corr(col("v")), "corr(id, v)"),
            (col("v").gt(0).bool_and().ne(col("v").gt(0).bool_or()), "bool_and(v > 0) <> bool_or(v > 0)"),
        ],
    );
}

fn frame_steps_answer_like_sql(backend: Backend) {
    let session = session_with(backend, TABLE);
    let t = session.table("T");
    for (built, sql) in [
        (t.with_columns([(col("id") * 2).alias("twice")]).exclude(["xs", "v"]), "SELECT id, k, id * 2 AS twice FROM t"),
        (
            t.with_columns([(col("id") * 2).alias("id"), col("id").alias("old")]),
            "SELECT id * 2 AS id, k, v, xs, t.id AS old FROM t",
        ),
        (t.select(["k"]).distinct().order_by(["k"]), "SELECT DISTINCT k FROM t ORDER BY k"),
        (
            t.order_by([col("k").desc(), col("id").asc()]).offset(1).limit(3),
            "FROM t ORDER BY k DESC, id LIMIT 3 OFFSET 1",
        ),
        (t.limit(3).offset(1), "FROM t LIMIT 2 OFFSET 1"),
        (t.select([col("id"), col("xs").list().unnest().alias("x")]), "SELECT id, unnest(xs) AS x FROM t"),
        (
            t.select([col("xs").list().unnest().alias("x"), col("xs").list().positions().list().unnest().alias("n")]),
            "SELECT x, n FROM t, unnest(xs) WITH ORDINALITY AS u(x, n)",
        ),
        (
            t.group_by([(col("id") % 2).alias("odd")]).agg([col("v").max()]).order_by(["odd"]),
            "SELECT id % 2 AS odd, max(v) FROM t GROUP BY odd ORDER BY odd",
        ),
    ] {
        assert_eq!(printed(&built), answer(&session, sql), "{sql}");
        assert_eq!(built.schema().unwrap(), session.sql(sql).unwrap().schema().unwrap(), "{sql}");
    }
}

/// Compares column names and rows, in any order.
fn assert_same_rows(session: &Session, cases: impl IntoIterator<Item = (Frame, impl AsRef<str>)>) {
    let contents = |frame: &Frame| {
        let mut rows: Vec<_> = printed(frame).split("; ").map(String::from).collect();
        rows.sort();
        (frame.schema().unwrap(), rows)
    };
    for (built, sql) in cases {
        assert_eq!(contents(&built), contents(&session.sql(sql.as_ref()).unwrap()), "{}", sql.as_ref());
    }
}

fn joins_and_unions_answer_like_sql(backend: Backend) {
    let script = format!("{TABLE}; CREATE TABLE u AS FROM (VALUES ('b', 10), ('c', 2), (NULL, 1)) AS u(k, id)");
    let session = session_with(backend, &script);
    let (t, u) = (session.table("t"), session.table("u"));
    let kinds = [JoinKind::Inner, JoinKind::Left, JoinKind::Right, JoinKind::Full, JoinKind::Semi, JoinKind::Anti];
    let using = |kind| (t.join(&u, kind, ["k"]), format!("FROM t {kind:?} JOIN u AS u(k, id_right) USING (k)"));
    assert_same_rows(&session, kinds.map(using));

    let (own, other) = (t.select(["k"]), u.select(["k"]));
    let cases = [
        (
            t.join_on(&u, JoinKind::Left, col("k").eq(col("k_right")).and(col("id").lt(col("id_right") - 7))),
            "FROM t LEFT JOIN u AS u(k_right, id_right) ON k = k_right AND id < id_right - 7",
        ),
        (
            own.cache().unwrap().join_on(&other.cache().unwrap(), JoinKind::Inner, lit(true)),
            "SELECT t.k, u.k AS k_right FROM t, u",
        ),
        (own.union_all(&other).union_all(&own), "SELECT k FROM t UNION ALL SELECT k FROM u UNION ALL SELECT k FROM t"),
        (own.intersect(&other), "SELECT k FROM t INTERSECT SELECT k FROM u"),
        (own.except(&other), "SELECT k FROM t EXCEPT SELECT k FROM u"),
        (t.select([col("k").is_in_frame(&other).alias("b")]), "SELECT k IN (SELECT k FROM u) AS b FROM t"),
    ];
    assert_same_rows(&session, cases);
}

fn windows_answer_like_sql(backend: Backend) {
    let session = session_with(backend, TABLE);
    let (by_k, by_id) = (Window::new().partition_by(["k"]), Window::new().order_by(["id"]));
    let windows = [
        (col("v").median().over(&by_k), "median(v) OVER (PARTITION BY k)"),
        (row_number().over(&by_k.order_by([col("v").desc()])), "row_number() OVER (PARTITION BY k ORDER BY v DESC)"),
        (rank().over(&Window::new().order_by(["k"])), "rank() OVER (ORDER BY k)"),
        (dense_rank().over(&Window::new().order_by(["k"])), "dense_rank() OVER (ORDER BY k)"),
        (col("k").lag(1).over(&by_id), "lag(k, 1) OVER (ORDER BY id)"),
        (col("v").lead(1).over(&by_id.clone().ignore_nulls()), "lead(v, 1 IGNORE NULLS) OVER (ORDER BY id)"),
        (col("v").last().over(&by_id.clone().ignore_nulls()), "last(v IGNORE NULLS) OVER (ORDER BY id)"),
        (
            col("id").filter(col("v").gt(0)).sum().over(&by_id.clone().rows(Preceding(lit(1)), Unbounded)),
            "sum(id) FILTER (WHERE v > 0) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING)",
        ),
        (
            col("k").distinct().count().over(&by_id.range(CurrentRow, Following(lit(2)))),
            "count(DISTINCT k) OVER (ORDER BY id RANGE BETWEEN CURRENT ROW AND 2 FOLLOWING)",
        ),
        (
            count_rows().over(&Window::new().order_by(["k"]).groups(Preceding(lit(1)), CurrentRow)),
            "count(*) OVER (ORDER BY k GROUPS 1 PRECEDING)",
        ),
    ];
    let with = |expr: Expr| session.table("t").with_columns([expr.alias("w")]);
    assert_same_rows(&session, windows.map(|(expr, sql)| (with(expr), format!("SELECT *, {sql} AS w FROM t"))));
}

fn grouping_sets_answer_like_sql(backend: Backend) {
    let session = session_with(backend, TABLE);
    let t = session.table("t");
    let groupings = [
        (t.group_by(["k", "id"]).rollup(), "ROLLUP (k, id)"),
        (t.group_by(["k", "id"]).cube(), "CUBE (k, id)"),
        (t.group_by_sets([vec!["k"], vec!["id", "k"], vec![]]), "GROUPING SETS (k, (id, k), ())"),
    ];
    let aggregates = [col("v").median(), call("grouping", [col("k"), col("id")])];
    let sql = |sets| format!("SELECT k, id, median(v), grouping(k, id) FROM t GROUP BY {sets}");
    assert_same_rows(&session, groupings.map(|(groups, sets)| (groups.agg(aggregates.clone()), sql(sets))));
}

fn times_texts_and_structs_answer_like_sql(backend: Backend) {
    let session = session_with(
        backend,
        "CREATE TABLE t AS FROM (VALUES
            (TIMESTAMP '2020-01-31 23:00:00', 'Oak', [{'pt': 4}, {'pt': 9}], 0.07::DECIMAL(4, 2)),
            (TIMESTAMP '2020-02-02 01:00:00', NULL, [], -1.5)
        ) AS t(ts, word, ps, rate)",
    );
    let recent = Window::new().order_by(["ts"]).range(Preceding(lit("2 days")), CurrentRow);
    let cases = [
        (col("ts") + "1 month", "ts + INTERVAL 1 MONTH"),
        (col("ts").ge("2020-02-01"), "ts >= DATE '2020-02-01'"),
        (call("date_trunc", [lit("month"), col("ts")]), "date_trunc('month', ts)"),
        (count_rows().over(&recent), "count(*) OVER (ORDER BY ts RANGE INTERVAL 2 DAYS PRECEDING)"),
        (call("ntile", [lit(2)]).over(&recent), "ntile(2) OVER (ORDER BY ts)"),
        (call("like", [call("lower", [col("word")]), lit("o%")]), "lower(word) LIKE 'o%'"),
        (col("ps").list().transform(|p| p.field("pt")), "[p.pt FOR p IN ps]"),
        (col("rate") * (lit(1) + 0.075), "rate * 1.075"),
        (call("row", [col("ts"), col("rate")]).is_in_frame(&session.table("t").select(["ts", "rate"])), "true"),
    ];
    let with = |expr: Expr| session.table("t").select([expr.alias("x")]);
    assert_same_rows(&session, cases.map(|(expr, sql)| (with(expr), format!("SELECT {sql} AS x FROM t"))));
}

fn a_frame_is_a_scalar(backend: Backend) {
    let table = session_with(backend, TABLE).table("t");
    let above_median =
        |source: &Frame| table.filter(col("id").gt(source.select([col("id").median()]).scalar())).select(["id"]);
    assert_eq!(printed(&above_median(&table)), "4; 5");
    assert_eq!(printed(&above_median(&table.cache().unwrap())), "4; 5");
}

fn errors_wait_for_the_plan(backend: Backend) {
    let session = session_with(backend, TABLE);
    let t = session.table("t");
    for (frame, cause) in [
        (t.select(["ids"]), "did you mean `id`?"),
        (session.table("tt").select(["id"]), "no table `tt`"),
        (session.read_parquet("absent.parquet"), "absent.parquet"),
        (t.select([col("id").list().median()]), "list_median"),
        (t.select([col("id").distinct()]), "`distinct` must be followed by an aggregate"),
        (t.select([col("id").distinct().abs()]), "DISTINCT"),
        (t.select([col("id").sort()]), "aggregate"),
        (t.select(Vec::<Expr>::new()), "needs a column"),
        (t.join(&t, JoinKind::Left, ["ids"]), "no column `ids` on the left"),
        (t.join(&t, JoinKind::Left, [""; 0]), "needs a key"),
        (t.union_all(&t.select(["id"])), "4 and 1 columns"),
        (t.union_all(&Session::new().table("t")), "different sessions"),
        (t.select([col("id").over(&Window::new())]), "`over` must follow an aggregate"),
        (t.select([rank()]), "needs OVER"),
        (t.filter(rank().over(&Window::new()).eq(1)), "not allowed in WHERE"),
        (t.group_by(["id"; 11]).cube().agg([]), "too many grouping sets"),
    ] {
        let frame = frame.limit(1);
        for error in [frame.schema().unwrap_err(), frame.explain().unwrap_err(), frame.collect().unwrap_err()] {
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}

fn errors_name_the_line_that_made_them(backend: Backend) {
    let t = session_with(backend, TABLE).table("t");
    for (frame, line) in [
        (t.select(["ids"]), line!()),
        (t.order_by(["ids"]), line!()),
        (t.exclude(["ids"]), line!()),
        (t.group_by(["ids"]).agg([]), line!()),
        (t.select([col("k").sum()]), line!()),
        (t.select([col("v").round("two")]), line!()),
        (t.select([col("v").round(lit(Some(0.5)))]), line!()),
        (t.join(&t, JoinKind::Inner, ["ids"]), line!()),
        (t.select([rank().over(&Window::new().partition_by(["ids"]))]), line!()),
    ] {
        let error = frame.schema().unwrap_err().to_string();
        assert!(error.contains(&format!("builder.rs:{line}")), "{error}");
    }
}

fn deep_chains_run_or_are_refused(backend: Backend) {
    let t = session_with(backend, TABLE).table("t");
    let sum = |terms| t.select([(0..terms).fold(col("id"), |sum, _| sum + col("id")).max()]);
    let steps = |count| (0..count).fold(t.clone(), |frame, _| frame.select(["id"])).select([col("id").max()]);
    assert_eq!(printed(&sum(900)), "4505");
    assert_eq!(printed(&steps(900)), "5");
    let ids = t.select(["id"]);
    let joins = |count| (0..count).fold(ids.clone(), |frame, _| frame.join(&ids, JoinKind::Semi, ["id"]));
    assert_eq!(joins(900).schema().unwrap().fields().len(), 1);
    let unions = (0..1500).fold(ids.clone(), |frame, _| frame.union_all(&ids));
    assert_eq!(printed(&unions.select([count_rows()])), "7505");
    for frame in [sum(100_000), steps(100_000), joins(10_000)] {
        assert_eq!(frame.collect().unwrap_err().kind(), ErrorKind::Limit);
    }
}
