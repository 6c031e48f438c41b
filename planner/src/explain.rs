//! Plans as text.

use std::fmt::{self, Display, Formatter};

use crate::query::Literal;
use crate::{ColumnBounds, Parameter, Plan, Scan, Step, Table};

impl Table {
    pub(crate) fn describe(&self, bounds: &[ColumnBounds]) -> String {
        let describe = |ColumnBounds { column, low, high }: &ColumnBounds| {
            let name = self.schema.field(*column).name();
            match (*low, *high) {
                (i128::MIN, _) => format!("{name} <= {high}"),
                (_, i128::MAX) => format!("{name} >= {low}"),
                _ if low == high => format!("{name} = {low}"),
                _ => format!("{name} BETWEEN {low} AND {high}"),
            }
        };
        let bounds: Vec<_> = bounds.iter().map(describe).collect();
        if bounds.is_empty() { String::new() } else { format!(", only row groups with {}", bounds.join(" AND ")) }
    }
}

/// `scan flights (origin, arr_delay)`
impl Display for Scan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> =
            self.columns.iter().map(|column| self.table.schema.field(*column).name().as_str()).collect();
        write!(f, "scan {} ({}){}", self.table.name, columns.join(", "), self.table.describe(&self.bounds))
    }
}

impl Display for Parameter {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Text(text) => Literal::Text(text.clone()).fmt(f),
        }
    }
}

/// Each step with what fused into it. The alternate form adds parameters and programs.
impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (number, step) in self.steps.iter().enumerate() {
            let (fused, run) = match step {
                Step::Scan(scan) => writeln!(f, "{number}: {scan}").map(|()| (&[][..], None)),
                Step::Constants { rows, .. } => writeln!(f, "{number}: values ({rows})").map(|()| (&[][..], None)),
                Step::Join { left, right, fused, .. } => {
                    writeln!(f, "{number}: join of {left} and {right}").map(|()| (&fused[..], None))
                }
                Step::Concat { inputs } => {
                    let inputs: Vec<_> = inputs.iter().map(usize::to_string).collect();
                    writeln!(f, "{number}: rows of {}", inputs.join(", ")).map(|()| (&[][..], None))
                }
                Step::Run(run) => {
                    writeln!(f, "{number}: {} of {}", run.stage.kind(), run.input).map(|()| (&run.fused[..], Some(run)))
                }
            }?;
            fused.iter().try_for_each(|line| writeln!(f, "    {line}"))?;
            if let Some(run) = run.filter(|_| f.alternate()) {
                run.parameters
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, value)| writeln!(f, "    | ${index} = {value}"))?;
                run.stage.to_string().lines().try_for_each(|line| writeln!(f, "    | {line}"))?;
            }
        }
        Ok(())
    }
}
