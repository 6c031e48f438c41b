//! Literals and the names of types.

use arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use segfuse_ir::{Error, ErrorKind, Result};
use segfuse_planner::MAX_NESTING;
use segfuse_planner::query::{Expr, ExprKind, Literal};
use sqlparser::ast::{self, ExactNumberInfo, Value};

use crate::expr::{literal, node};
use crate::tokens::syntax_error;
use crate::translator::Translator;

/// The most digits that a decimal literal keeps exactly.
const DECIMAL_DIGITS: usize = 38;

/// The literal that a number's digits stand for.
pub fn number(text: &str) -> Option<Literal> {
    let text = text.replace('_', "");
    let exact = match text.split_once('.') {
        None => text.parse().ok().map(Literal::Integer),
        Some((whole, fraction)) if whole.trim_start_matches(['-', '0']).len() + fraction.len() <= DECIMAL_DIGITS => {
            let digits = [whole, fraction].concat().parse().ok();
            digits.map(|digits| Literal::Decimal { digits, scale: fraction.len() as u8 })
        }
        Some(_) => None,
    };
    exact.or_else(|| text.parse().ok().map(Literal::Double))
}

impl Translator<'_> {
    pub(crate) fn value(&mut self, value: &ast::ValueWithSpan) -> Result<Expr> {
        let place = self.visit(value.span);
        let value = match &value.value {
            Value::Null => Literal::Null,
            Value::Boolean(value) => Literal::Bool(*value),
            Value::Number(digits, false) => {
                number(digits).ok_or_else(|| syntax_error(&format!("`{digits}` is not a number")).at(&place))?
            }
            Value::SingleQuotedString(text) => Literal::Text(text.clone()),
            Value::DollarQuotedString(text) => Literal::Text(text.value.clone()),
            Value::Placeholder(text) => return Ok(node(self.parameter(text)?, place)),
            _ => return Err(self.unsupported("this kind of literal")),
        };
        Ok(literal(value, &place))
    }

    fn parameter(&self, text: &str) -> Result<ExprKind> {
        let digits = text.strip_prefix(['$', '?']).filter(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
        let number = digits.ok_or_else(|| self.unsupported("a parameter with a name"))?.parse();
        let number = number.map_err(|_| syntax_error("parameters are numbered from $1 up").at(&self.here()))?;
        Ok(ExprKind::Parameter { number, value: None })
    }

    pub(crate) fn data_type(&mut self, data_type: &ast::DataType) -> Result<DataType> {
        self.nested_type(data_type, 0)
    }

    fn nested_type(&mut self, data_type: &ast::DataType, depth: usize) -> Result<DataType> {
        if depth > MAX_NESTING {
            return Err(Error::new(ErrorKind::Limit, format!("a type nests over {MAX_NESTING} deep")).at(&self.here()));
        }
        let name = match data_type {
            ast::DataType::Array(ast::ArrayElemTypeDef::SquareBracket(item, None)) => {
                return Ok(DataType::new_list(self.nested_type(item, depth + 1)?, true));
            }
            ast::DataType::Array(_) => return self.refuse("a type with a size in [ ]"),
            ast::DataType::Decimal(digits) | ast::DataType::Numeric(digits) | ast::DataType::Dec(digits) => {
                return self.decimal_type(digits);
            }
            ast::DataType::Struct(fields, _) if !fields.is_empty() => {
                let fields = fields.iter().map(|field| {
                    let name = field.field_name.as_ref().ok_or_else(|| self.unsupported("a field with no name"))?;
                    Ok(Field::new(&name.value, self.nested_type(&field.field_type, depth + 1)?, true))
                });
                return fields.collect::<Result<_>>().map(DataType::Struct);
            }
            // DuckDB gives the length no meaning.
            ast::DataType::Varchar(_) => "VARCHAR".into(),
            _ => data_type.to_string().to_uppercase(),
        };
        let types = types();
        if let Some((_, found)) = types.iter().find(|(names, _)| names.contains(&name.as_str())) {
            return Ok(found.clone());
        }
        let place = self.seek(&[name.split(['(', ' ']).next().unwrap_or_default()]);
        let known = types.iter().flat_map(|(names, _)| *names);
        let error = Error::unsupported(format!("the type {name}")).at(&place);
        Err(if matches!(data_type, ast::DataType::Custom(..)) { error.suggesting(&name, known) } else { error })
    }

    fn decimal_type(&mut self, digits: &ExactNumberInfo) -> Result<DataType> {
        let (precision, scale) = match *digits {
            ExactNumberInfo::None => (18, 3),
            ExactNumberInfo::Precision(precision) => (precision, 0),
            ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
        };
        if !(1..=DECIMAL_DIGITS as u64).contains(&precision) || !(0..=precision as i64).contains(&scale) {
            let message = format!("a DECIMAL has 1 to {DECIMAL_DIGITS} digits, and no more places than digits");
            return Err(Error::invalid(message).at(&self.seek(&["DECIMAL", "NUMERIC", "DEC"])));
        }
        Ok(DataType::Decimal128(precision as u8, scale as i8))
    }
}

fn types() -> [(&'static [&'static str], DataType); 20] {
    use DataType::*;
    [
        (&["BOOLEAN", "BOOL", "LOGICAL"], Boolean),
        (&["TINYINT", "INT1"], Int8),
        (&["SMALLINT", "INT2", "INT16", "SHORT"], Int16),
        (&["INTEGER", "INT", "INT4", "INT32", "SIGNED"], Int32),
        (&["BIGINT", "INT8", "INT64", "LONG"], Int64),
        (&["UTINYINT", "UINT8"], UInt8),
        (&["USMALLINT", "UINT16"], UInt16),
        (&["UINTEGER", "UINT32"], UInt32),
        (&["UBIGINT", "UINT64"], UInt64),
        (&["FLOAT", "REAL", "FLOAT4"], Float32),
        (&["DOUBLE", "DOUBLE PRECISION", "FLOAT8"], Float64),
        (&["VARCHAR", "TEXT", "STRING", "CHAR"], Utf8),
        (&["INTERVAL"], Interval(IntervalUnit::MonthDayNano)),
        (&["DATE"], Date32),
        (&["TIME"], Time64(TimeUnit::Microsecond)),
        (&["TIMESTAMP", "DATETIME", "TIMESTAMP WITHOUT TIME ZONE"], Timestamp(TimeUnit::Microsecond, None)),
        (&["TIMESTAMP_S"], Timestamp(TimeUnit::Second, None)),
        (&["TIMESTAMP_MS"], Timestamp(TimeUnit::Millisecond, None)),
        (&["TIMESTAMP_NS"], Timestamp(TimeUnit::Nanosecond, None)),
        (&["TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE"], Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
    ]
}
