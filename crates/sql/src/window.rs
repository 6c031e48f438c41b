//! OVER, and the WINDOW clause.

use segfuse_ir::{Error, Result};
use segfuse_planner::query::{Frame, FrameBound, FrameUnits, Window};
use sqlparser::ast::{self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits};

use crate::translator::Translator;

impl Translator<'_> {
    pub(crate) fn name_windows(&mut self, definitions: &[ast::NamedWindowDefinition]) -> Result<()> {
        self.windows.clear();
        for ast::NamedWindowDefinition(name, definition) in definitions {
            let name = self.name(name);
            if self.windows.iter().any(|(known, _)| known.eq_ignore_ascii_case(&name.text)) {
                return Err(Error::invalid(format!("WINDOW names `{}` twice", name.text)).at(&name.place));
            }
            let window = match definition {
                NamedWindowExpr::NamedWindow(other) => self.named_window(other)?,
                NamedWindowExpr::WindowSpec(window) => self.window(window)?,
            };
            self.windows.push((name.text, window));
        }
        Ok(())
    }

    pub(crate) fn over(&mut self, over: &ast::WindowType) -> Result<Window> {
        match over {
            ast::WindowType::NamedWindow(name) => self.named_window(name),
            ast::WindowType::WindowSpec(window) => self.window(window),
        }
    }

    fn named_window(&mut self, name: &ast::Ident) -> Result<Window> {
        let name = self.name(name);
        let found = self.windows.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name.text));
        found.map(|(_, window)| window.clone()).ok_or_else(|| {
            let known = self.windows.iter().map(|(known, _)| known);
            Error::invalid(format!("no window `{}`", name.text)).suggesting(&name.text, known).at(&name.place)
        })
    }

    fn window(&mut self, window: &ast::WindowSpec) -> Result<Window> {
        let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = window;
        let mut window = window_name.as_ref().map_or(Ok(Window::default()), |name| self.named_window(name))?;
        let replaced = [
            (!partition_by.is_empty() && !window.partition_by.is_empty(), "PARTITION BY"),
            (!order_by.is_empty() && !window.order_by.is_empty(), "ORDER BY"),
            (window_frame.is_some() && window.frame.is_some(), "frame"),
        ];
        if let Some((_, part)) = replaced.iter().find(|(is_replaced, _)| *is_replaced) {
            return Err(
                Error::invalid(format!("a window cannot replace the {part} of the one it builds on")).at(&self.here())
            );
        }
        window.partition_by.extend(self.exprs(partition_by)?);
        window.order_by.extend(self.sort_keys(order_by)?);
        if let Some(ast::WindowFrame { units, start_bound, end_bound }) = window_frame {
            let end_bound = end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
            if *start_bound == WindowFrameBound::Following(None) || *end_bound == WindowFrameBound::Preceding(None) {
                let error =
                    Error::invalid("a frame cannot start at UNBOUNDED FOLLOWING, or end at UNBOUNDED PRECEDING");
                return Err(error.at(&self.seek(&["UNBOUNDED"])));
            }
            let units = match units {
                WindowFrameUnits::Rows => FrameUnits::Rows,
                WindowFrameUnits::Range => FrameUnits::Range,
                WindowFrameUnits::Groups => FrameUnits::Groups,
            };
            window.frame = Some(Frame { units, start: self.bound(start_bound)?, end: self.bound(end_bound)? });
        }
        Ok(window)
    }

    fn bound(&mut self, bound: &WindowFrameBound) -> Result<FrameBound> {
        Ok(match bound {
            WindowFrameBound::CurrentRow => FrameBound::CurrentRow,
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => FrameBound::Unbounded,
            WindowFrameBound::Preceding(Some(offset)) => FrameBound::Preceding(self.expr(offset)?),
            WindowFrameBound::Following(Some(offset)) => FrameBound::Following(self.expr(offset)?),
        })
    }
}
