//! Random SQL from a grammar, whole and damaged. Nothing may panic or meet an internal error, and every setting must
//! give the same answer.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libtest_mimic::Trial;
use rand::prelude::*;
use segfuse::{Backend, ErrorKind, Result, Session};

use crate::support::{Setting, printed, trial};

const TABLE: &str = "CREATE TABLE t AS SELECT id, n, d::DOUBLE AS d, s, b, ns, ts::TIMESTAMP AS ts FROM (VALUES
    (1, 3, 0.5, 'oak', true, [3, 1, 2], '2024-01-31 12:00:00'),
    (2, NULL, 4.0, NULL, NULL, NULL, NULL),
    (3, -1, 2.25, 'Elm', false, [], '1999-12-31 23:59:59'),
    (4, 3, NULL, 'ash', true, [7, NULL, -4], '2024-01-31 12:00:00'),
    (5, 0, -1.5, '', false, [NULL], '2024-02-01 00:00:00'),
    (6, 2, 3.0, 'oak', true, [6, 0, 6, 1], '1960-06-15 06:30:00')
) AS v(id, n, d, s, b, ns, ts)";

const SEEDS_PER_TRIAL: usize = 100;

/// Most are refused at once, for the number or the types of their arguments.
const CALLS_PER_SEED: usize = 8;

/// `SEGFUSE_TEST_SEEDS` asks for another number of seeds.
pub fn trials() -> Vec<Trial> {
    let seeds = std::env::var("SEGFUSE_TEST_SEEDS").map_or(200, |seeds| seeds.parse().expect("a number of seeds"));
    let firsts = (0..seeds).step_by(SEEDS_PER_TRIAL);
    firsts
        .map(|first| trial(&format!("fuzz::from_seed_{first}"), move || run((first..seeds).take(SEEDS_PER_TRIAL))))
        .collect()
}

fn run(seeds: impl Iterator<Item = u64>) {
    let cramped = Session::builder().backend(Backend::Cpu).memory_limit(512).build().unwrap();
    let sessions = [Setting::Optimised.session(Backend::Cpu), Setting::Plain.session(Backend::Cpu), cramped];
    sessions.iter().for_each(|session| drop(session.execute(TABLE).unwrap()));
    let (grammar, mut faults, mut answered, mut refused) = (Grammar::new(), vec![], 0, 0);
    for seed in seeds {
        let mut generator = Generator { grammar: &grammar, rng: StdRng::seed_from_u64(seed), has_one_answer: true };
        let depth = generator.rng.random_range(2..6);
        let sql = generator.expand("query", depth);
        let answers = sessions.each_ref().map(|session| survive(&sql, &mut faults, || answer(session, &sql)));
        // A rewrite may spare a query an error, but a memory limit must not bring one.
        if let (true, [Some(_), _, None]) = (generator.has_one_answer, &answers) {
            faults.push(format!("{sql}\n  fails only under a memory limit"));
        }
        let answers: Vec<_> = answers.into_iter().flatten().collect();
        *if answers.is_empty() { &mut refused } else { &mut answered } += 1;
        if generator.has_one_answer && answers.iter().any(|other| *other != answers[0]) {
            faults.push(format!("{sql}\n  has several answers: {:.600}", format!("{answers:?}")));
        }
        for _ in 0..CALLS_PER_SEED {
            let call = format!("SELECT {} FROM t", generator.expand("call", 0));
            survive(&call, &mut faults, || answer(&sessions[0], &call));
        }
        // Damage may leave a query that runs for ever, so it is only planned.
        let damaged = generator.damage(&sql);
        survive(&damaged, &mut faults, || sessions[0].sql(&damaged)?.explain());
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(answered > refused / 2, "the grammar makes little that runs");
}

/// The sorted rows.
fn answer(session: &Session, sql: &str) -> Result<Vec<String>> {
    let mut rows: Vec<_> = printed(session.execute(sql)?.batches()).split("; ").map(String::from).collect();
    rows.sort();
    Ok(rows)
}

/// What `work` gives, if anything. A refusal is no fault.
fn survive<T>(sql: &str, faults: &mut Vec<String>, work: impl FnOnce() -> Result<T>) -> Option<T> {
    let fault = match catch_unwind(AssertUnwindSafe(|| work().map_err(|error| (error.kind(), error.to_string())))) {
        Ok(Ok(result)) => return Some(result),
        Ok(Err((ErrorKind::Internal, text))) => text,
        Ok(Err(_)) => return None,
        Err(_) => "panics".into(),
    };
    faults.push(format!("{sql}\n  {fault:.300}"));
    None
}

struct Grammar {
    alternatives: HashMap<&'static str, Vec<&'static str>>,
    functions: Vec<&'static str>,
}

impl Grammar {
    fn new() -> Self {
        let mut alternatives: HashMap<_, Vec<_>> = HashMap::new();
        let rules = include_str!("grammar.txt").lines().filter(|line| !line.starts_with('#'));
        for (symbol, rest) in rules.filter_map(|line| line.split_once(' ')) {
            alternatives.entry(symbol).or_default().extend(rest.split(" ¦ "));
        }
        // Given a large number, these make gigabytes.
        let is_modest = |name: &&str| !["range", "generate_series", "repeat", "lpad", "rpad"].contains(name);
        let functions = segfuse_planner::examples().into_iter().map(|example| example.function).filter(is_modest);
        Self { alternatives, functions: functions.collect() }
    }
}

struct Generator<'g> {
    grammar: &'g Grammar,
    rng: StdRng,
    has_one_answer: bool,
}

impl Generator<'_> {
    /// Past `depth`, alternatives with no symbols are preferred. Now and then a value is of the wrong type.
    fn expand(&mut self, symbol: &str, depth: u32) -> String {
        if symbol == "call" {
            self.has_one_answer = false;
            let name = *self.grammar.functions.choose(&mut self.rng).unwrap();
            let arguments: Vec<_> = (0..self.rng.random_range(1..4)).map(|_| self.expand("any", 1)).collect();
            return format!("\"{name}\"({})", arguments.join(", "));
        }
        let is_mistyped = ["number", "text", "list"].contains(&symbol) && self.rng.random_ratio(1, 50);
        let all = &self.grammar.alternatives[if is_mistyped { "any" } else { symbol }];
        let leaves: Vec<_> = all.iter().copied().filter(|text| !text.contains('<')).collect();
        let is_leaf = !leaves.is_empty() && (depth == 0 || self.rng.random_ratio(1, 4));
        let mut rest = *if is_leaf { &leaves } else { all }.choose(&mut self.rng).unwrap();
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once('<') {
            let inner = after.split_once('>').filter(|(name, _)| name.chars().all(|c| c.is_ascii_lowercase()));
            text += before;
            text += &inner.map_or("<".into(), |(name, _)| self.expand(name, depth.saturating_sub(1)));
            rest = inner.map_or(after, |(_, rest)| rest);
        }
        text + rest
    }

    /// `sql` with a few of its tokens dropped, repeated, or replaced by those of another query.
    fn damage(&mut self, sql: &str) -> String {
        let other = self.expand("query", 2);
        let [mut tokens, others] =
            [sql, &other].map(|sql| Vec::from_iter(sql.split_inclusive([' ', '(', ')', '[', ','])));
        for _ in 0..self.rng.random_range(1..3) {
            let (at, from) = (self.rng.random_range(0..=tokens.len()), self.rng.random_range(0..others.len()));
            let (dropped, added) = (self.rng.random_range(0..3), self.rng.random_range(0..3));
            tokens.splice(at..tokens.len().min(at + dropped), others[from..].iter().copied().take(added));
        }
        tokens.concat()
    }
}
