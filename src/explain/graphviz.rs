//! A plan as a picture: a box for each stage, with what fused into it, and an arrow wherever rows pass.

use segfuse_ir::printable;

use super::{Paragraph, Role};
use crate::Backend;

/// Longer lines are wrapped.
const LINE_CHARACTERS: usize = 64;

/// In Graphviz's DOT language.
pub(super) fn draw(paragraphs: &[Paragraph], caption: &str) -> String {
    let mut text = format!(
        "digraph plan {{
  graph [fontname=\"Helvetica\", fontsize=10, fontcolor=\"#57606a\", ranksep=0.35, pad=0.2, label=<{}>];
  node [shape=plain, fontname=\"Helvetica\", fontsize=11];
  edge [fontname=\"Helvetica\", fontsize=10, color=\"#57606a\", fontcolor=\"#57606a\", arrowsize=0.7];
",
        lines(caption)
    );
    for (paragraph, number) in paragraphs.iter().zip(1..) {
        let (style, colour) = match paragraph.backend {
            None => (" style=\"rounded\"", "#f6f8fa"),
            Some(Backend::Gpu) => ("", "#c6efce"),
            Some(_) => ("", "#cfe2ff"),
        };
        let body = paragraph.fused.iter().map(|line| lines(line)).collect::<String>();
        let body =
            if body.is_empty() { body } else { format!("<tr><td align=\"left\" bgcolor=\"white\">{body}</td></tr>") };
        text += &format!(
            "  step{number} [label=<<table{style} bgcolor=\"{colour}\" color=\"#57606a\" cellborder=\"0\" cellspacing=\"0\" \
            cellpadding=\"6\"><tr><td align=\"left\">{}</td></tr>{body}</table>>];\n",
            lines(&format!("{number}. {}", paragraph.heading)),
        );
        for (input, role) in &paragraph.inputs {
            let attributes = match role {
                Role::Rows => "",
                Role::Indexed => " [label=\" indexed\"]",
                Role::Lookup => " [style=dashed]",
            };
            text += &format!("  step{} -> step{number}{attributes};\n", input + 1);
        }
    }
    text + "}\n"
}

/// Left-aligned lines of a label, in which nothing of `text` is markup.
fn lines(text: &str) -> String {
    let mut lines = vec![String::new()];
    for word in printable(text).split_inclusive(' ') {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.chars().count() + word.chars().count() <= LINE_CHARACTERS => {
                *line += word
            }
            _ => lines.push(format!("    {word}")),
        }
    }
    let escapes = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("\\", "\\\\")];
    let escaped = |line: String| escapes.iter().fold(line, |line, (mark, escape)| line.replace(mark, escape));
    lines.into_iter().map(|line| escaped(line) + "<br align=\"left\"/>").collect()
}
