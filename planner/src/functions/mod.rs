//! The function table. An entry holds all there is to a function: its names, its documentation, how it is typed, and
//! how it expands into primitives.

mod arithmetic;
mod comparison;
mod conversion;
mod decimals;
mod formula;
mod keys;
mod lambdas;
mod list_access;
mod list_making;
mod list_math;
mod list_order;
mod logic;
mod math;
mod moments;
mod nested;
mod patterns;
mod positional;
mod printing;
mod quantiles;
mod reference;
mod text;
mod text_joining;
mod time_arithmetic;
mod time_making;
mod time_parts;
mod time_text;
mod totals;
mod windows;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use hashbrown::HashMap;
use segfuse_ir::{Error, Nullable, Reduction, Result, Value};

pub use self::conversion::CAST;
pub use self::formula::{Formula, Inputs, Kernel};
pub use self::keys::{FROM_KEY, TO_KEY, canonical};
pub use self::list_access::{position_from_one, slice_bounds};
pub use self::list_order::{list_sort, sort_direction};
pub use self::nested::field_position;
pub use self::printing::printed;
pub use self::quantiles::{mad, point_like};
pub use self::reference::{Example, examples, function_reference};
pub use self::totals::{ONLY, narrow_sum};
use crate::bind::Arguments;
use crate::expr::{ExprId, Exprs, Kind, Named};
use crate::lower::{Call, Group, Lowered, Ranking};
use crate::types::{SqlType, is_cast_by_host};

static SECTIONS: &[(&str, &[Function])] = &[
    ("Arithmetic", arithmetic::FUNCTIONS),
    ("Comparison", comparison::FUNCTIONS),
    ("Logic and NULLs", logic::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Text", text::FUNCTIONS),
    ("Joining and splitting text", text_joining::FUNCTIONS),
    ("Patterns in text", patterns::FUNCTIONS),
    ("Parts of dates and times", time_parts::FUNCTIONS),
    ("Making dates, times and intervals", time_making::FUNCTIONS),
    ("Arithmetic on dates and times", time_arithmetic::FUNCTIONS),
    ("Dates and times as text", time_text::FUNCTIONS),
    ("Structs", nested::FUNCTIONS),
    ("Making lists", list_making::FUNCTIONS),
    ("Reading lists", list_access::FUNCTIONS),
    ("Lambdas", lambdas::FUNCTIONS),
    ("Ordering lists", list_order::FUNCTIONS),
    ("Arithmetic on lists", list_math::FUNCTIONS),
    ("Aggregates: counts, sums and extremes", totals::FUNCTIONS),
    ("Aggregates: spread and correlation", moments::FUNCTIONS),
    ("Aggregates: quantiles", quantiles::FUNCTIONS),
    ("Aggregates: by position", positional::FUNCTIONS),
    ("Windows and grouping sets", windows::FUNCTIONS),
];

pub struct Function {
    /// The first is the one that plans show.
    pub names: &'static [&'static str],
    /// One that ends in `?` may be left out; `...` stands for any number more.
    pub parameters: &'static [&'static str],
    pub doc: &'static str,
    /// An expression, and its value as it is printed.
    pub example: (&'static str, &'static str),
    pub definition: Definition,
}

/// Checks and casts the arguments, and gives the type of the result.
pub type Bind = fn(&mut Arguments) -> Result<SqlType>;
pub type Expand = fn(&Call) -> Lowered;

pub enum Definition {
    Scalar {
        bind: Bind,
        expand: Expand,
    },
    /// Computed by the host, and NULL if an argument is. With a `failure`, any other NULL is that error.
    Host {
        bind: Bind,
        kernel: Kernel,
        failure: Option<&'static str>,
    },
    /// Written in terms of other functions.
    Macro(fn(&mut Arguments) -> Result<ExprId>),
    /// Serves groups, and lists as `list_NAME`.
    Aggregate(Aggregation),
}

pub struct Aggregation {
    /// How many arguments are read from each row; any others are constants.
    pub inputs: usize,
    /// Whether a row with a NULL input counts for nothing.
    pub skips_nulls: bool,
    pub bind: Bind,
    pub method: Method,
}

pub enum Method {
    Count,
    /// By reductions, which merge, so that groups need not be gathered. The result is NULL if no row is taken.
    Merge {
        partials: fn(&Call, &[Nullable], Value) -> Vec<Reduction>,
        finish: fn(&Call, &[Value]) -> Nullable,
    },
    /// By selecting ranks among the values, which a sliding frame can do too.
    Ranked(fn(&Call, Ranking) -> Lowered),
    /// From all of a segment's values, in any order. `how` tells EXPLAIN the way.
    Whole {
        how: &'static str,
        expand: fn(&Call, &Group) -> Lowered,
    },
    /// As `Whole`, but the order of the rows matters.
    Ordered {
        how: &'static str,
        expand: fn(&Call, &Group) -> Lowered,
    },
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn argument_counts(&self) -> RangeInclusive<usize> {
        let least = self.parameters.iter().filter(|parameter| !parameter.ends_with(['?', '.'])).count();
        least..=if self.parameters.contains(&"...") { usize::MAX } else { self.parameters.len() }
    }

    fn is_aggregate(&self) -> bool {
        matches!(self.definition, Definition::Aggregate(_))
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    SECTIONS.iter().flat_map(|section| section.1)
}

fn aggregate_names() -> impl Iterator<Item = &'static str> {
    all().filter(|function| function.is_aggregate()).flat_map(|function| function.names).copied()
}

/// Every name, with whether it is an aggregate's list form.
static BY_NAME: LazyLock<HashMap<String, (&Function, bool)>> = LazyLock::new(|| {
    let mut by_name = HashMap::new();
    for (name, function) in all().flat_map(|function| function.names.iter().map(move |name| (*name, function))) {
        by_name.insert(name.to_owned(), (function, false));
        by_name.extend(function.is_aggregate().then(|| (format!("list_{name}"), (function, true))));
    }
    by_name
});

/// The function of a lower-case name, and whether that is an aggregate's list form. `array_` may stand for `list_`.
pub fn find(name: &str) -> Option<(&'static Function, bool)> {
    BY_NAME.get(name).or_else(|| BY_NAME.get(&format!("list_{}", name.strip_prefix("array_")?))).copied()
}

/// A function that the host computes, and that cannot fail.
const fn host(bind: Bind, kernel: Kernel) -> Definition {
    Definition::Host { bind, kernel, failure: None }
}

/// The kernel of an expression that the host computes, and the error that a NULL from it means.
pub fn kernel_of(exprs: &Exprs, id: ExprId) -> Option<(Named<Kernel>, Option<String>)> {
    let node = &exprs[id];
    match node.kind {
        Kind::Cast { lenient } => {
            let from = &exprs[node.arguments[0]].ty;
            let failure = || (!lenient && *from == SqlType::Text).then(|| exprs.cast_failure(id));
            is_cast_by_host(from, &node.ty).then(|| (CAST, failure()))
        }
        Kind::Call(Named { name, .. }) if !node.ty.is_list() => match find(name).map(|found| &found.0.definition) {
            Some(&Definition::Host { kernel, failure, .. }) => {
                Some((Named { name, definition: kernel }, failure.map(String::from)))
            }
            _ => [TO_KEY, FROM_KEY].into_iter().find(|kernel| kernel.name == name).map(|kernel| (kernel, None)),
        },
        _ => None,
    }
}

/// Functions that users of DuckDB expect, and that are no misspelling; each also after `list_` or `array_`.
const NOT_YET: &str = "\
    acosh age approx_count_distinct approx_quantile arg_max_null arg_min_null ascii asinh atanh bit_and bit_or bit_xor \
    chr cosine_distance cosine_similarity cot cross_product date_sub distance entropy even factorial favg format fsum \
    gamma gcd generate_subscripts geomean has_all has_any hash histogram intersect julian kurtosis kurtosis_pop lcm \
    levenshtein lgamma make_timestamptz md5 negative_dot_product negative_inner_product now printf random \
    regexp_extract_all regexp_split_to_array regr_intercept regr_slope resize round_even sem signbit skewness \
    struct_insert today translate typeof weighted_avg";

pub fn unknown(name: &str) -> Error {
    let bare = name.strip_prefix("list_").or(name.strip_prefix("array_")).unwrap_or(name);
    if NOT_YET.split(' ').any(|known| known == bare) {
        return Error::unsupported(format_args!("the function `{name}`"));
    }
    Error::invalid(format!("no function `{name}`")).suggesting(name, function_names())
}

/// Every name that can be called, in order.
pub fn function_names() -> Vec<String> {
    let mut names: Vec<_> = BY_NAME.keys().filter(|name| !crate::print::is_operator(name)).cloned().collect();
    names.sort();
    names
}
