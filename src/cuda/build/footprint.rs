//! How much device memory an index and its build take, before the rows have shown which codes suit them.

use super::cells;
use super::coding::{AXES_SAMPLE, AXES_SAMPLE_VALUES, LEAST_SHORTENED};
use super::link;
use crate::cuda::kernels::{FACTORS_BYTES, LINE};
use crate::cuda::storage::{ArenaLayout, DeviceIndex, Precision, Scorer, ShortCode, padded_dim, row_stride};
use crate::graph::List;
use crate::types::{Error, Metric, RowHome, RowType};

/// The stream's scratch, and the driver's rounding of each allocation.
const ALLOWANCE: usize = 96 << 20;

/// Each row's id and spacing.
const SMALL_ARRAYS: usize = size_of::<u64>() + size_of::<f32>();

#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub rows: usize,
    pub row_type: RowType,
    pub metric: Metric,
    pub home: RowHome,
}

impl Footprint {
    pub fn like(index: &DeviceIndex, rows: usize) -> Self {
        Self { rows, row_type: index.row_type, metric: index.metric, home: index.home }
    }

    /// No index of these rows takes less.
    pub fn least_index(self) -> usize {
        let is_own_code =
            self.home == RowHome::Device && Scorer::reads_raw_rows(self.row_type.element, self.metric);
        let code = if is_own_code { 0 } else { (padded_dim(self.row_type.dim) / 2).min(LINE) };
        self.rows * (self.row_and_edges() + SMALL_ARRAYS + code)
    }

    /// The most that a build holds at once, if edges can be chosen from codes of that `precision`. With less to
    /// spare it takes smaller steps, and so may fit in less.
    pub fn most_build(self, precision: Precision) -> usize {
        let Self { rows, row_type: RowType { dim, .. }, .. } = self;
        let (values, bits) = precision.linking_code(dim);
        let codes = ArenaLayout::at(0).codes(rows, values, bits);
        let working = link::working_bytes(&codes, rows).max(cells::working_bytes(&codes, rows));
        let linking = rows * (codes.stride as usize + FACTORS_BYTES) + working;

        let short = ShortCode::for_walks(dim, Precision::Bytes).pop().filter(|_| rows >= LEAST_SHORTENED);
        let padded = padded_dim(dim);
        let fitting = short.map_or(0, |_| {
            let sample = (AXES_SAMPLE * padded).min(AXES_SAMPLE_VALUES);
            size_of::<f32>() * (2 * sample + padded * (padded + 2048))
        });
        let all_codes = padded + short.map_or(0, |code| code.bytes) + 2 * FACTORS_BYTES;
        // Repair keeps two counts for each row, and the inner product a length.
        let finishing = rows * (all_codes + SMALL_ARRAYS + 3 * size_of::<u32>());
        rows * self.row_and_edges() + fitting.max(linking).max(finishing) + ALLOWANCE
    }

    /// Adds what would fit to a lack of device memory, of which there is `room`.
    pub fn advise(self, error: Error, room: usize) -> Error {
        let on_host = Self { home: RowHome::Host, ..self };
        match on_host.least_index() {
            _ if error.shortfall().is_none() => error,
            least if least < room && self.home == RowHome::Device => {
                let rows = self.rows * row_stride(self.row_type, self.metric);
                error.noting(format_args!("rows_on_host would keep {rows} bytes of rows off the GPU"))
            }
            least if least >= room => error.noting(format_args!(
                "the codes and edges of {} rows alone take at least {least} bytes: split them among several indexes",
                self.rows
            )),
            _ => error,
        }
    }

    fn row_and_edges(self) -> usize {
        size_of::<List>()
            + if self.home == RowHome::Device { row_stride(self.row_type, self.metric) } else { 0 }
    }
}
