//! Turns the bytes that callers give under the Hamming distance into the bits that an index measures, and back.

use super::element::ElementType::{Bit, U8};
use super::error::{Error, Result};
use super::limits::MAX_DIM;
use super::metric::Metric;
use super::owned_rows::Rows;
use super::vectors::{RowType, Vectors};

impl RowType {
    pub fn is_of_bits(self) -> bool {
        self.element == Bit
    }

    /// The same bytes, as callers see them.
    pub fn as_given(self) -> Self {
        if self.is_of_bits() { Self { dim: self.bytes(), element: U8 } } else { self }
    }

    /// The metric that callers see, for rows that are measured by this one.
    pub fn metric_as_given(self, metric: Metric) -> Metric {
        if self.is_of_bits() { Metric::Hamming } else { metric }
    }

    /// The same bytes, as bits.
    pub fn unpacked(self) -> Result<Self> {
        let (Self { dim, element }, most) = (self, MAX_DIM / 8);
        match element {
            U8 if dim <= most => Ok(Self { dim: 8 * dim, element: Bit }),
            U8 => Err(Error::invalid(format!(
                "a row has {dim} bytes, past the limit of {most} under hamming: pack eight bits in each"
            ))),
            _ => Err(Error::invalid(format!("under hamming, rows are bits packed in u8, and not {element}"))),
        }
    }
}

impl Vectors<'_> {
    /// Gives `work` these rows, as bits if they `are_packed`. Then their values must be bytes, of whatever type. Errors
    /// number them from `first`.
    pub(crate) fn with_bits<R>(
        self,
        are_packed: bool,
        first: usize,
        work: impl FnOnce(Vectors<'_>) -> Result<R>,
    ) -> Result<R> {
        if !are_packed {
            return work(self);
        }
        let bits = RowType { element: U8, ..self.row_type() }.unpacked()?;
        let converted = (self.element() != U8).then(|| Rows::converted(self, first, U8)).transpose();
        let converted =
            converted.map_err(|error| error.noting("under hamming, rows are bits packed in u8"))?;
        work(bits.view(converted.as_ref().map_or(self, Rows::view).bytes()))
    }
}
