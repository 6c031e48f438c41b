//! The functions that read files, and their options.

use std::sync::Arc;

use segfuse_ir::{Error, Result};
use segfuse_planner::query::{ExprKind, FileFormat, Literal, Name, Query};
use segfuse_planner::{FileOption, Files, OptionValue};
use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::dialect::SegfuseDialect;
use crate::tokens;
use crate::translator::Translator;

pub(crate) const READERS: &[(&str, FileFormat)] = &[
    ("read_parquet", FileFormat::Parquet),
    ("parquet_scan", FileFormat::Parquet),
    ("read_arrow", FileFormat::Arrow),
    ("read_csv", FileFormat::Csv),
    ("read_csv_auto", FileFormat::Csv),
    ("read_json", FileFormat::Json),
    ("read_json_auto", FileFormat::Json),
    ("read_ndjson", FileFormat::Json),
    ("read_ndjson_auto", FileFormat::Json),
];

/// The options whose values name types.
const TYPE_OPTIONS: &[&str] = &["columns", "types", "dtypes", "column_types", "hive_types"];

impl Translator<'_> {
    /// A call of `reader`: a path or a list of them, then options.
    pub(crate) fn files(&mut self, reader: &Name, format: FileFormat, arguments: &[FunctionArg]) -> Result<Arc<Query>> {
        let no_path = || Error::invalid(format!("`{}` takes a path or a list of paths first", reader.text));
        let (paths, options) = match arguments {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Array(list))), options @ ..]
                if !list.elem.is_empty() =>
            {
                (&list.elem[..], options)
            }
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(path)), options @ ..] => (std::slice::from_ref(path), options),
            _ => return Err(no_path().at(&reader.place)),
        };
        let paths = paths.iter().map(|path| match self.option_value(path, false) {
            Ok(OptionValue::Text(text)) => Ok(Name { text, place: self.here() }),
            _ => Err(no_path().at(&reader.place)),
        });
        let paths = paths.collect::<Result<_>>()?;
        let options = options.iter().map(|option| self.reader_option(option)).collect::<Result<_>>()?;
        Ok(Arc::new(Query::File(Files { paths, format: Some(format), options })))
    }

    fn reader_option(&mut self, option: &FunctionArg) -> Result<FileOption> {
        let (name, value) = match option {
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => (self.name(name), value),
            FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::BinaryOp {
                left,
                op: BinaryOperator::Eq,
                right,
            })) if let ast::Expr::Identifier(name) = &**left => (self.name(name), &**right),
            _ => {
                let error = Error::invalid("an option is written as `name = value`").at(&self.seek(&[","]));
                return Err(error.with_help("several paths go in a list: ['a.csv', 'b.csv']"));
            }
        };
        let names_types = TYPE_OPTIONS.contains(&name.text.to_lowercase().as_str());
        Ok(FileOption { name, value: self.option_value(value, names_types)? })
    }

    /// A constant, in which a bare word counts as text.
    pub(crate) fn option_value(&mut self, value: &ast::Expr, names_types: bool) -> Result<OptionValue> {
        let inner = |this: &mut Self, value| this.descend(1, |this| this.option_value(value, names_types));
        let text = match value {
            ast::Expr::Array(ast::Array { elem: items, .. }) | ast::Expr::Tuple(items) => {
                return Ok(OptionValue::List(items.iter().map(|item| inner(self, item)).collect::<Result<_>>()?));
            }
            ast::Expr::Dictionary(fields) => {
                let fields = fields.iter().map(|field| Ok((self.name(&field.key).text, inner(self, &field.value)?)));
                return Ok(OptionValue::Struct(fields.collect::<Result<_>>()?));
            }
            ast::Expr::Nested(value) => return inner(self, value),
            ast::Expr::Identifier(word) => self.name(word).text,
            _ => match &self.expr(value)? {
                constant if let ExprKind::Literal(literal) = &*constant.kind => match literal {
                    Literal::Bool(value) => return Ok(OptionValue::Bool(*value)),
                    Literal::Integer(value) => return Ok(OptionValue::Integer(*value)),
                    Literal::Text(text) => text.clone(),
                    _ => return Err(not_an_option().at(&constant.place)),
                },
                other => return Err(not_an_option().at(&other.place)),
            },
        };
        if names_types { self.named_type(&text) } else { Ok(OptionValue::Text(text)) }
    }

    fn named_type(&mut self, text: &str) -> Result<OptionValue> {
        let place = self.here();
        let unknown = || Error::invalid(format!("`{text}` is not a type that a file can be read as")).at(&place);
        let [tokens] = tokens::statements(text).ok().and_then(|all| all.try_into().ok()).ok_or_else(unknown)?;
        // Each pair of brackets nests the type one level deeper.
        self.descend(tokens.lexemes.len(), |_| Ok(()))?;
        let mut parser = Parser::new(&SegfuseDialect).with_tokens_with_locations(tokens.numbered());
        let parsed = parser.parse_data_type().ok().filter(|_| parser.peek_token_ref().token == Token::EOF);
        let data_type = Translator::new(&tokens).data_type(&parsed.ok_or_else(unknown)?);
        data_type.map(OptionValue::Type).map_err(|_| unknown())
    }
}

fn not_an_option() -> Error {
    Error::invalid("an option's value is text, a whole number, true or false, or a list or struct of those")
}
