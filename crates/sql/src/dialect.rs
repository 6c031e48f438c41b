//! sqlparser's DuckDB dialect, with DuckDB's own precedence and its list comprehensions.

use std::any::TypeId;

use sqlparser::ast::{
    Array, Expr, Ident, LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens, UnaryOperator,
};
use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

/// sqlparser's tree has no comprehension. One travels as this prefix on a tuple of a lambda, a list and, if there is
/// one, a condition.
pub(crate) const COMPREHENSION: &str = "[for]";

// Precedences, on sqlparser's scale: comparisons are 20, sums 30, products 40 and `::` is 50.
const MEMBERSHIP: u8 = 21;
const OTHER_OPERATOR: u8 = 25;
const POWER: u8 = 45;
const SIGN: u8 = 48;

#[derive(Debug)]
pub(crate) struct SegfuseDialect;

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty)?),)*) => {
        $(fn $name(&self $(, $argument: $ty)?) -> bool {
            DuckDbDialect.$name($($argument)?)
        })*
    };
}

impl Dialect for SegfuseDialect {
    fn dialect(&self) -> TypeId {
        DuckDbDialect.dialect()
    }

    // All of DuckDB's overrides, but for the one that takes `f(a = 1)` for a named argument.
    forward! {
        supports_cte_materialization(),
        supports_string_literal_column_alias(explicit: bool),
        supports_string_literal_table_alias(explicit: bool),
        supports_trailing_commas(),
        is_identifier_start(ch: char),
        is_identifier_part(ch: char),
        supports_filter_during_aggregation(),
        supports_group_by_expr(),
        supports_bitwise_shift_operators(),
        supports_tilde_like_match_operator(),
        supports_aggregate_order_by_with_empty_args(),
        supports_comparison_in_between_low_bound(),
        supports_named_fn_args_with_assignment_operator(),
        supports_dictionary_syntax(),
        support_map_literal_syntax(),
        supports_lambda_functions(),
        allow_extract_single_quotes(),
        supports_explain_with_utility_options(),
        supports_load_extension(),
        supports_array_typedef_with_brackets(),
        supports_from_first_select(),
        supports_order_by_all(),
        supports_select_wildcard_exclude(),
        supports_notnull_operator(),
        supports_install(),
        supports_detach(),
        supports_select_wildcard_replace(),
        supports_comma_separated_trim(),
        supports_numeric_literal_underscores(),
        supports_nested_comments(),
        supports_add_column_if_not_exists(),
    }

    fn identifier_quote_style(&self, identifier: &str) -> Option<char> {
        DuckDbDialect.identifier_quote_style(identifier)
    }

    fn supports_in_unparenthesized_expr(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    fn supports_window_clause_named_window_reference(&self) -> bool {
        true
    }

    fn supports_values_as_table_factor(&self) -> bool {
        true
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            // A colon only ever separates the bounds of a slice, which may then be any expressions.
            Precedence::Colon => 0,
            Precedence::Between | Precedence::Like => MEMBERSHIP,
            Precedence::Ampersand | Precedence::Caret | Precedence::Pipe | Precedence::PgOther => OTHER_OPERATOR,
            _ => DuckDbDialect.prec_value(precedence),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::Caret => Some(Ok(POWER)),
            Token::StringConcat => Some(Ok(OTHER_OPERATOR)),
            _ => None,
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        match parser.peek_token_ref().token {
            Token::Minus => Some(signed(parser, UnaryOperator::Minus)),
            Token::Plus => Some(signed(parser, UnaryOperator::Plus)),
            Token::LBracket => Some(list(parser)),
            _ => None,
        }
    }
}

fn signed(parser: &mut Parser, op: UnaryOperator) -> Result<Expr, ParserError> {
    parser.advance_token();
    Ok(Expr::UnaryOp { op, expr: Box::new(parser.parse_subexpr(SIGN)?) })
}

/// `[a, b]` or `[body FOR x, i IN list IF condition]`.
fn list(parser: &mut Parser) -> Result<Expr, ParserError> {
    parser.advance_token();
    let mut elements = parser.parse_comma_separated0(Parser::parse_expr, Token::RBracket)?;
    let list = if elements.len() == 1 && parser.parse_keyword(Keyword::FOR) {
        comprehension(parser, elements.remove(0))?
    } else {
        Expr::Array(Array { elem: elements, named: false })
    };
    parser.expect_token(&Token::RBracket)?;
    Ok(list)
}

fn comprehension(parser: &mut Parser, body: Expr) -> Result<Expr, ParserError> {
    let names = parser.parse_comma_separated(Parser::parse_identifier)?;
    let parameters = names.into_iter().map(|name| LambdaFunctionParameter { name, data_type: None });
    let params = OneOrManyWithParens::Many(parameters.collect());
    let lambda = LambdaFunction { params, body: Box::new(body), syntax: LambdaSyntax::LambdaKeyword };
    parser.expect_keyword_is(Keyword::IN)?;
    let mut parts = vec![Expr::Lambda(lambda), parser.parse_expr()?];
    if parser.parse_keyword(Keyword::IF) {
        parts.push(parser.parse_expr()?);
    }
    Ok(Expr::Prefixed { prefix: Ident::new(COMPREHENSION), value: Box::new(Expr::Tuple(parts)) })
}
