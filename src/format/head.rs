//! The `HEAD` section: an index's shape and settings.

use bytemuck::{Pod, Zeroable};

use crate::graph::{DEGREE, MAX_ENTRIES, Settings};
use crate::types::{Backend, ElementType, MAX_ROWS, Metric, Result, RowType, check_dim};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Head {
    len: u64,
    seed: u64,
    dim: u32,
    element: u32,
    metric: u32,
    degree: u32,
    entries: u32,
    effort: f32,
    builder: u32,
    builder_ordinal: u32,
}

/// Sizes within the index's limits, so that no product of them overflows.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub len: usize,
    pub row_type: RowType,
    pub entries: usize,
}

impl Head {
    pub fn encode(settings: &Settings, Shape { len, row_type, entries }: Shape) -> Self {
        let (builder, builder_ordinal) = match settings.built_on {
            Backend::Cpu => (0, 0),
            Backend::Cuda(ordinal) => (1, ordinal),
        };
        Self {
            len: len as u64,
            seed: settings.seed,
            dim: row_type.dim as u32,
            element: match row_type.element {
                ElementType::F32 => 0,
                ElementType::F16 => 1,
                ElementType::I8 => 2,
                ElementType::U8 => 3,
                ElementType::Bf16 => 4,
                ElementType::Bit => 5,
            },
            metric: match settings.metric {
                Metric::SquaredL2 | Metric::Hamming => 0,
                Metric::Cosine => 1,
                Metric::InnerProduct => 2,
            },
            degree: DEGREE as u32,
            entries: entries as u32,
            effort: settings.tuned.unwrap_or(1.0),
            builder,
            builder_ordinal,
        }
    }

    pub fn decode(self, tuned: bool) -> Result<(Settings, Shape), String> {
        let Self { seed, effort, degree, .. } = self;
        let len = self.len as usize;
        let dim = self.dim as usize;
        let entries = self.entries as usize;
        let element = match self.element {
            0 => ElementType::F32,
            1 => ElementType::F16,
            2 => ElementType::I8,
            3 => ElementType::U8,
            4 => ElementType::Bf16,
            5 => ElementType::Bit,
            code => return Err(format!("element type {code} is unknown")),
        };
        let metric = match self.metric {
            0 => Metric::SquaredL2,
            1 => Metric::Cosine,
            2 => Metric::InnerProduct,
            code => return Err(format!("metric {code} is unknown")),
        };
        let built_on = match self.builder {
            0 => Backend::Cpu,
            1 => Backend::Cuda(self.builder_ordinal),
            code => return Err(format!("back end {code} is unknown")),
        };
        check_dim(dim).map_err(|error| error.to_string())?;
        if element == ElementType::Bit && (metric != Metric::SquaredL2 || !dim.is_multiple_of(8)) {
            return Err(format!("its rows are {dim} bits under {metric}, but must be whole bytes under l2"));
        }
        if len > MAX_ROWS {
            return Err(format!("it claims {len} rows, past the limit of {MAX_ROWS}"));
        }
        if entries > MAX_ENTRIES {
            return Err(format!("it claims {entries} entries, past the limit of {MAX_ENTRIES}"));
        }
        if degree as usize != DEGREE {
            return Err(format!("the degree is {degree}, but must be {DEGREE}"));
        }
        if !(effort.is_finite() && effort > 0.0) {
            return Err(format!("the effort is {effort}, but must be a finite number above 0"));
        }
        Ok((
            Settings { metric, seed, tuned: tuned.then_some(effort), built_on },
            Shape { len, row_type: RowType { dim, element }, entries },
        ))
    }
}
