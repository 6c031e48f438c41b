//! The function table as a page of the manual.

use super::{Function, SECTIONS, all};
use crate::print::is_operator;

/// The rows that the examples of aggregates read.
const EXAMPLE_TABLE: &str = "(VALUES (1, 40), (2, 10), (2, 30), (7, 20), (NULL, 50)) AS t(x, y)";

/// A query of one value.
pub struct Example {
    pub function: &'static str,
    pub sql: String,
    /// As Arrow prints it, with `NULL` for a NULL.
    pub answer: &'static str,
}

/// Every example of [`function_reference`].
pub fn examples() -> Vec<Example> {
    let example = |function: &Function| {
        let (expression, answer) = function.example;
        let sql = if expression.contains(" OVER ") {
            format!("SELECT list(v ORDER BY y) FROM (SELECT {expression} AS v, y FROM {EXAMPLE_TABLE})")
        } else if function.is_aggregate() {
            format!("SELECT {expression} FROM {EXAMPLE_TABLE}")
        } else {
            format!("SELECT {expression}")
        };
        Example { function: function.name(), sql, answer }
    };
    all().map(example).collect()
}

/// The text of `docs/functions.md`.
pub fn function_reference() -> String {
    let mut page = format!(
        "# Functions

<!-- Written from the function table by `UPDATE_DOCS=1 cargo test -p segfuse-planner`. -->

A `?` marks an argument that may be left out. A function gives NULL for a NULL argument unless its entry says otherwise.
`x.f(y)` means `f(x, y)`, and `array_` may stand for `list_` in any name. List positions count from one.

Every aggregate also has a list form, which takes lists in place of `x` and `y`: `list_median(xs)`,
`list_quantile_cont(xs, 0.9)`, `list_corr(xs, ys)`. Over groups, aggregates take `DISTINCT`, `ORDER BY` and `FILTER`.
They skip NULLs unless their entry says otherwise, and all but `count` give NULL for no rows.

A GROUP BY whose aggregates are all counts, sums, extremes, spreads or correlations keeps one running state for each
group, in a hash table. With any other aggregate, with `DISTINCT`, or with the `n` of `min` or `max`, it first gathers
each group's values. A list or a struct can be gathered, picked, counted and ordered as one value.

An example with OVER shows its value for each row, in order of `y`. Those, and the examples of aggregates, read

```sql
{EXAMPLE_TABLE}
```
"
    );
    for (title, functions) in SECTIONS.iter().copied() {
        page += &format!("\n## {title}\n\n| function | gives | example | result |\n|---|---|---|---|\n");
        for function @ Function { names, doc, example: (example, answer), .. } in functions {
            let others: Vec<_> = names[1..].iter().map(|name| format!("`{name}`")).collect();
            let others = if others.is_empty() { String::new() } else { format!(" Also {}.", others.join(", ")) };
            let cells = [
                format!("`{}`", function.signature()),
                format!("{doc}{others}"),
                format!("`{example}`"),
                format!("`{answer}`"),
            ];
            page += &format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
        }
    }
    page
}

impl Function {
    pub fn signature(&self) -> String {
        let operator = self.name().to_uppercase();
        match (self.name(), self.parameters) {
            ("not", [a]) => format!("NOT {a}"),
            ("between", [a, low, high]) => format!("{a} BETWEEN {low} AND {high}"),
            ("in", [a, rest @ ..]) => format!("{a} IN ({})", rest.join(", ")),
            (name, [a]) if is_operator(name) => format!("{a} {operator}"),
            (name, [a, b]) if is_operator(name) => format!("{} {operator} {b}", a.trim_end_matches('?')),
            (name, parameters) => format!("{name}({})", parameters.join(", ")),
        }
    }
}
