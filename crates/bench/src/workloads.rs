//! What is measured, and the targets it is held to.

use clap::ValueEnum;

use self::Bound::{Compile, Copies, ExtraMemory, Milliseconds, NearBest, NoRecompile, Peak, Reads, SpeedUp, Times};
use crate::data::{Dataset, Shape, Values};
use crate::digest::Layout;
use crate::engine::Placement;
use crate::peers::Peer;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Suite {
    /// On the GPU, with the data resident
    Gpu,
    /// On the GPU, from ordinary host memory
    Host,
    /// On the CPU
    Cpu,
    /// The ten group-by queries of the H2O benchmark, on the CPU
    H2o,
    /// Windows and a join, on the CPU and on the GPU with the data resident
    Relational,
    /// The whole command on a Parquet file and on a CSV file, on the CPU; and a query on the GPU from Parquet
    Files,
    /// A tenth of the size against the whole, on the CPU and on the GPU
    Growth,
    /// From a Parquet file ten times the memory limit, on the CPU and on the GPU
    Limits,
    /// On the GPU: other distributions, NULLs, skewed keys and 64-bit values, each against the uniform case
    Cliffs,
    /// On the GPU: list lengths from 1 to 16M
    Lengths,
    /// On the GPU: from 1 to 100M keys
    Keys,
    /// From host memory, 1,000 to 100M values: the automatic choice of backend beside the CPU and the GPU
    Crossover,
    /// On the GPU: the first query of a new process, with an empty kernel cache and then with a filled one
    Cold,
}

#[derive(Clone, Copy, Debug)]
pub struct Query {
    /// What the peers call it.
    pub name: &'static str,
    pub sql: &'static str,
    /// On the GPU the result stays there, for the peer too.
    pub large: bool,
    pub layout: Layout,
}

#[derive(Clone, Debug)]
pub enum Bound {
    /// At least this many times as fast as the fastest rival.
    SpeedUp(f64),
    /// At most this many times one read of the input in device memory.
    Reads(f64),
    /// At most this many times a copy of the input from pinned memory.
    Copies(f64),
    /// At most this many times another workload: what to call the multiple, and that workload's name.
    Times(f64, &'static str, String),
    Milliseconds(f64),
    /// At most this many times the fastest rival, or this many milliseconds more.
    NearBest(f64, f64),
    /// At most this many milliseconds of compiling, with an empty cache.
    Compile(f64),
    /// No compiling in a second process.
    NoRecompile,
    /// At most this many times the input, beyond the input and the result.
    ExtraMemory(f64),
    /// At most this many times the memory limit, beyond so many bytes.
    Peak(f64, u64),
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub suite: Suite,
    pub name: String,
    pub query: Query,
    pub data: Dataset,
    pub placement: Placement,
    /// On the memory of the backend that runs it.
    pub limit: Option<u64>,
    /// The least that a release must reach.
    pub floor: Option<Bound>,
    pub tuned: Vec<Bound>,
}

const fn small(name: &'static str, sql: &'static str) -> Query {
    Query { name, sql, large: false, layout: Layout::InOrder }
}

const fn large(name: &'static str, sql: &'static str) -> Query {
    Query { large: true, ..small(name, sql) }
}

const fn sorted(name: &'static str, sql: &'static str) -> Query {
    Query { layout: Layout::Ascending, ..large(name, sql) }
}

const fn keyed(name: &'static str, sql: &'static str) -> Query {
    Query { layout: Layout::Keyed, ..small(name, sql) }
}

const MEDIAN: Query = small("median", "SELECT list_median(xs) FROM t");
const PIPELINE: Query =
    small("pipeline", "SELECT sum(list_median(list_sort(list_filter(xs, lambda x: x > 0.25)))) FROM t");
const GROUP: Query = small("group", "SELECT sum(m) FROM (SELECT median(v) AS m FROM t WHERE v > 0.25 GROUP BY k)");
const RANGE_FILTER: Query = large("range-filter", "SELECT list_filter(xs, lambda x: x BETWEEN lo AND hi) FROM t");
const LIST_SORT: Query = sorted("list-sort", "SELECT list_sort(xs) FROM t");
const LIST_SUM: Query = large("list-sum", "SELECT list_sum(xs) FROM t");
const SORT: Query = sorted("sort", "SELECT v FROM t ORDER BY v");
const COLUMN_MEDIAN: Query = small("column-median", "SELECT median(v) FROM t");
const ROBUST: [Query; 3] = [
    small("trimmed-mean", "SELECT list_avg(list_sort(xs)[len(xs) // 10 + 1 : len(xs) - len(xs) // 10]) FROM t"),
    small("mad", "SELECT list_mad(xs) FROM t"),
    large("top-10", "SELECT list_reverse_sort(xs)[:10] FROM t"),
];
const RELATIONAL: [Query; 3] = [
    small(
        "above-median",
        "SELECT count(*), sum(v) FROM (SELECT v, median(v) OVER (PARTITION BY k) AS m FROM t) WHERE v > m",
    ),
    keyed("top-3", "SELECT k, v FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) <= 3"),
    keyed("join-median", "SELECT region, median(v) FROM t JOIN d USING (k) GROUP BY region"),
];
const LOAD: Query =
    small("load", "CREATE TABLE loaded AS SELECT * FROM t; SELECT count(id3), sum(v1), sum(v3) FROM loaded");
const H2O: [Query; 10] = [
    keyed("h2o-1", "SELECT id1, sum(v1) AS v1 FROM t GROUP BY id1"),
    keyed("h2o-2", "SELECT id1, id2, sum(v1) AS v1 FROM t GROUP BY id1, id2"),
    keyed("h2o-3", "SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM t GROUP BY id3"),
    keyed("h2o-4", "SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM t GROUP BY id4"),
    keyed("h2o-5", "SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM t GROUP BY id6"),
    keyed("h2o-6", "SELECT id4, id5, median(v3) AS median_v3, stddev(v3) AS sd_v3 FROM t GROUP BY id4, id5"),
    keyed("h2o-7", "SELECT id3, max(v1) - min(v2) AS range_v1_v2 FROM t GROUP BY id3"),
    keyed("h2o-8", "SELECT id6, v3 FROM t QUALIFY row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC) <= 2"),
    keyed("h2o-9", "SELECT id2, id4, pow(corr(v1, v2), 2) AS r2 FROM t GROUP BY id2, id4"),
    keyed("h2o-10", "SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS n FROM t GROUP BY ALL"),
];

/// A dataset and its name.
type Table = (String, Dataset);

impl Suite {
    /// That of its rows, unless they have their own.
    fn placement(self) -> Placement {
        match self {
            Self::Gpu | Self::Cliffs | Self::Lengths | Self::Keys => Placement::GpuResident,
            Self::Host | Self::Cold => Placement::GpuFromHost,
            Self::Crossover => Placement::AutoFromHost,
            Self::Cpu | Self::H2o | Self::Relational | Self::Files | Self::Growth | Self::Limits => Placement::Cpu,
        }
    }

    /// The peers to beat.
    pub fn rivals(self) -> &'static [Peer] {
        match self {
            Self::Gpu | Self::Keys => &[Peer::Cub],
            Self::Host | Self::Cpu => &[Peer::Polars, Peer::Duckdb, Peer::Numpy, Peer::Datafusion],
            Self::H2o | Self::Relational => &[Peer::Polars, Peer::Duckdb],
            Self::Files => &[Peer::Duckdb],
            Self::Crossover => &[Peer::SegfuseCpu, Peer::SegfuseGpu],
            Self::Cliffs | Self::Lengths | Self::Cold | Self::Growth | Self::Limits => &[],
        }
    }

    /// A peer that only checks the answer.
    pub fn witness(self) -> Option<Peer> {
        match self {
            Self::Host => Some(Peer::Cub),
            Self::Cliffs | Self::Lengths | Self::Cold | Self::Growth | Self::Limits => Some(Peer::SegfuseCpu),
            _ => None,
        }
    }

    fn memory_bound(self, query: Query) -> Option<Bound> {
        let limits = [(MEDIAN, 0.1), (PIPELINE, 0.1), (LIST_SUM, 0.1), (GROUP, 3.0)];
        let (_, limit) = limits.into_iter().find(|(limited, _)| limited.name == query.name)?;
        matches!(self, Self::Gpu | Self::Cpu | Self::Keys).then_some(ExtraMemory(limit))
    }

    pub fn workloads(self, scale: f64) -> Vec<Workload> {
        let scaled = |count: usize| ((count as f64 * scale) as usize).max(1);
        let table = |name: &str, shape, size| (name.to_owned(), Dataset { shape, size, values: Values::Uniform });
        let (elements, rows) = (scaled(50_000) * 4096, scaled(100_000_000));
        let lists = |name: &str, shape| table(name, shape, elements);
        let keyed = |keys: usize| table(&format!("{keys} keys"), Shape::Keys(keys), rows);
        let varied = |(_, data): &Table, name: &str, values| (name.to_owned(), Dataset { values, ..*data });
        let (even, ragged) = (lists("even", Shape::Even(4096)), lists("ragged", Shape::Ragged));
        let (short, long) = (lists("short", Shape::Short), lists("long", Shape::Even(elements.div_ceil(20))));
        let (few, some, many) = (keyed(100), keyed(scaled(100_000)), keyed(scaled(10_000_000)));

        let row = |query: Query, (name, data): &Table, floor: Option<Bound>, tuned: &[Bound]| Workload {
            suite: self,
            name: format!("{} {name}", query.name).trim_end().to_owned(),
            query,
            data: *data,
            placement: self.placement(),
            limit: None,
            floor,
            tuned: tuned.iter().cloned().chain(self.memory_bound(query)).collect(),
        };
        let faster = |query, table, floor, tuned| row(query, table, Some(SpeedUp(floor)), &[SpeedUp(tuned)]);
        let tuned = |query, table: &Table, bound| row(query, table, None, &[bound]);
        let h2o = table("", Shape::H2o, rows.min(10_000_000));
        let robust = ROBUST.map(|query| row(query, &even, None, &[]));
        match self {
            Self::Gpu => [
                faster(MEDIAN, &even, 4.0, 7.0),
                faster(PIPELINE, &even, 8.0, 13.0),
                faster(PIPELINE, &ragged, 3.0, 8.0),
                faster(PIPELINE, &short, 1.5, 4.0),
                row(PIPELINE, &long, Some(Reads(8.0)), &[Reads(4.0)]),
                faster(GROUP, &few, 1.0, 3.0),
                faster(GROUP, &some, 1.0, 2.5),
                faster(GROUP, &many, 0.7, 1.5),
                tuned(
                    RANGE_FILTER,
                    &varied(&table("", Shape::Ranges, scaled(10_000_000)), "", Values::F64),
                    SpeedUp(6.0),
                ),
                tuned(LIST_SORT, &even, SpeedUp(1.0)),
                tuned(LIST_SORT, &ragged, SpeedUp(1.3)),
                tuned(LIST_SORT, &short, SpeedUp(2.0)),
                tuned(LIST_SUM, &even, Reads(1.3)),
                tuned(LIST_SUM, &short, Reads(3.0)),
                tuned(LIST_SUM, &long, Reads(1.3)),
                tuned(SORT, &varied(&few, "f32", Values::Uniform), SpeedUp(0.7)),
                tuned(SORT, &varied(&few, "f64", Values::F64), SpeedUp(0.7)),
                tuned(PIPELINE, &table("small", Shape::Even(100), 10_000), Milliseconds(0.2)),
            ]
            .into_iter()
            .chain(robust)
            .collect(),
            Self::Host => [(PIPELINE, &even), (GROUP, &some)]
                .map(|(query, table)| row(query, table, None, &[Copies(2.5), SpeedUp(4.0)]))
                .into(),
            Self::Cpu => [
                faster(MEDIAN, &even, 0.5, 1.2),
                faster(PIPELINE, &even, 1.5, 4.0),
                faster(PIPELINE, &ragged, 1.5, 3.0),
                faster(PIPELINE, &short, 1.0, 2.0),
                faster(GROUP, &few, 1.0, 2.0),
                faster(GROUP, &some, 1.0, 2.0),
                faster(GROUP, &many, 1.0, 3.0),
                tuned(LIST_SORT, &even, SpeedUp(0.8)),
            ]
            .into_iter()
            .chain(robust)
            .collect(),
            Self::H2o => {
                H2O.map(|query| tuned(query, &h2o, SpeedUp(if query.name == "h2o-6" { 2.0 } else { 1.0 / 1.5 }))).into()
            }
            Self::Relational => {
                let table = table("", Shape::Lookup(scaled(100_000)), rows);
                let on = |(placement, name, goal)| {
                    RELATIONAL.map(|query| tuned(query, &table, SpeedUp(goal)).placed(placement, name))
                };
                [(Placement::Cpu, "CPU", 1.0), (Placement::GpuResident, "GPU", 20.0)].into_iter().flat_map(on).collect()
            }
            Self::Files => vec![
                tuned(GROUP, &some, SpeedUp(1.0)).placed(Placement::Command("parquet"), "Parquet"),
                row(GROUP, &some, None, &[]).placed(Placement::GpuFromParquet, "Parquet to GPU"),
                tuned(LOAD, &h2o, SpeedUp(1.0 / 1.5)).placed(Placement::Command("csv"), "CSV"),
            ],
            Self::Limits => {
                let on = |(placement, name)| {
                    [(PIPELINE, &even), (GROUP, &some)]
                        .map(|(query, table)| row(query, table, None, &[]).placed(placement, name))
                };
                let places = [(Placement::Command("parquet"), "CPU"), (Placement::GpuFromParquet, "GPU")];
                places.into_iter().flat_map(on).flat_map(with_a_limit).collect()
            }
            Self::Growth => {
                let rows = [(PIPELINE, &even), (PIPELINE, &ragged), (PIPELINE, &short), (GROUP, &few), (GROUP, &some)];
                let rows = rows.into_iter().chain([(GROUP, &many)]).map(|(query, table)| row(query, table, None, &[]));
                let on_both = |row: Workload| {
                    [row.clone().placed(Placement::Cpu, "CPU"), row.placed(Placement::GpuResident, "GPU")]
                };
                rows.flat_map(on_both).flat_map(with_a_tenth).collect()
            }
            Self::Cliffs => {
                let lists = [&even, &ragged, &short, &long].map(|table| row(PIPELINE, table, None, &[]));
                let groups = [&few, &some, &many].map(|table| row(GROUP, table, None, &[]));
                lists.into_iter().chain(groups).flat_map(with_variants).collect()
            }
            Self::Lengths => (0..=24)
                .map(|power| {
                    row(PIPELINE, &lists(&format!("length {}", 1 << power), Shape::Even(1 << power)), None, &[])
                })
                .collect(),
            Self::Keys => (0..=8).map(|power| row(GROUP, &keyed(10_usize.pow(power)), None, &[])).collect(),
            Self::Crossover => {
                let sizes = (3..=8).map(|power| 10_usize.pow(power)).filter(|size| *size <= rows.max(1000));
                let sweep = |query: Query| {
                    sizes.clone().map(move |size| {
                        let has_lists = [MEDIAN.name, LIST_SORT.name].contains(&query.name);
                        let shape = if has_lists { Shape::Even(1000) } else { Shape::Keys(size / 1000) };
                        tuned(query, &table(&format!("{size} values"), shape, size), NearBest(1.3, 1.0))
                    })
                };
                [SORT, LIST_SORT, COLUMN_MEDIAN, MEDIAN, GROUP].into_iter().flat_map(sweep).collect()
            }
            Self::Cold => {
                let column = varied(&few, "f32", Values::Uniform);
                [
                    (MEDIAN, &even),
                    (PIPELINE, &even),
                    (PIPELINE, &ragged),
                    (LIST_SORT, &even),
                    (GROUP, &some),
                    (SORT, &column),
                ]
                .map(|(query, table)| row(query, table, None, &[Compile(1000.0), NoRecompile]))
                .into()
            }
        }
    }
}

impl Workload {
    fn placed(self, placement: Placement, name: &str) -> Self {
        Self { placement, name: format!("{}, {name}", self.name), ..self }
    }
}

/// `unlimited`, and then the same with a tenth of its input's size as the limit.
fn with_a_limit(unlimited: Workload) -> [Workload; 2] {
    let value_bytes = if matches!(unlimited.data.shape, Shape::Keys(_)) { 8 } else { 4 };
    // As docs/limits.md states it.
    let overhead_mb = if unlimited.placement.on_gpu() { 32 } else { 48 + 8 * rayon::current_num_threads() as u64 };
    let limited = Workload {
        name: format!("{}, limited", unlimited.name),
        limit: Some(unlimited.data.size as u64 * value_bytes / 10),
        tuned: vec![Times(3.0, "× unlimited", unlimited.name.clone()), Peak(1.3, overhead_mb << 20)],
        ..unlimited.clone()
    };
    [unlimited, limited]
}

/// A tenth of `whole`, with groups as large, and then `whole`.
fn with_a_tenth(whole: Workload) -> [Workload; 2] {
    let shape = match whole.data.shape {
        Shape::Keys(keys) if keys > 100 => Shape::Keys(keys / 10),
        shape => shape,
    };
    let data = Dataset { shape, size: whole.data.size.div_ceil(10), ..whole.data };
    let tenth = Workload { name: format!("{}, a tenth", whole.name), data, ..whole.clone() };
    let tuned = vec![Times(13.0, "× a tenth", tenth.name.clone())];
    [tenth, Workload { tuned, ..whole }]
}

/// `uniform`, then the same on each other kind of data.
fn with_variants(uniform: Workload) -> Vec<Workload> {
    let variants = [
        ("normal", Values::Normal),
        ("log-normal", Values::LogNormal),
        ("sorted", Values::Sorted),
        ("eight-valued", Values::EightValued),
        ("10% NULLs", Values::Nulls),
        ("f64", Values::F64),
        ("Zipf keys", Values::ZipfKeys),
    ];
    let applies =
        |(_, values): &(_, Values)| *values != Values::ZipfKeys || matches!(uniform.data.shape, Shape::Keys(_));
    let variants = variants.into_iter().filter(applies).map(|(name, values)| Workload {
        name: format!("{}, {name}", uniform.name),
        data: Dataset { values, ..uniform.data },
        tuned: vec![Times(2.5, "× uniform", uniform.name.clone())],
        ..uniform.clone()
    });
    std::iter::once(uniform.clone()).chain(variants).collect()
}
