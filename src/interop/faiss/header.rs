//! What follows the tag of every index, and the counts of arrays.

use std::io::{self, Write};

use bytemuck::{Pod, Zeroable, bytes_of};

use super::kinds::Tag;
use crate::interop::input::Input;
use crate::types::{Metric, Result, check_dim, check_len};

/// FAISS has no magic number, but fills two unused fields with this.
const UNUSED: [u64; 2] = [1 << 20; 2];

const INNER_PRODUCT: u32 = 0;
const SQUARED_L2: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Fields {
    dim: u32,
    len: u64,
    unused: [u64; 2],
    is_trained: u8,
    metric: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub dim: usize,
    pub len: usize,
    pub metric: Metric,
}

impl Header {
    /// Whether `bytes` start with one.
    pub fn starts(bytes: &[u8]) -> bool {
        let fields = bytes.get(..size_of::<Fields>()).map(bytemuck::pod_read_unaligned);
        fields.is_some_and(|Fields { unused, .. }| unused == UNUSED)
    }

    pub fn read(input: &mut Input<'_>) -> Result<Self> {
        let Fields { dim, len, metric, .. } = input.value("a header")?;
        let (dim, len) = (dim as usize, len as usize);
        check_len(len).and(check_dim(dim)).map_err(|error| input.unusable(error))?;
        let name = match metric {
            INNER_PRODUCT => return Ok(Self { dim, len, metric: Metric::InnerProduct }),
            SQUARED_L2 => return Ok(Self { dim, len, metric: Metric::SquaredL2 }),
            2 => "L1".to_owned(),
            3 => "Linf".to_owned(),
            4 => "Lp".to_owned(),
            code => format!("FAISS's number {code}"),
        };
        Err(input.unusable(format!("its metric is {name}, and only L2 and the inner product are read")))
    }

    /// FAISS has no cosine: it is the inner product of unit rows.
    pub fn write(self, out: &mut impl Write, tag: Tag) -> io::Result<()> {
        let metric = match self.metric {
            Metric::SquaredL2 | Metric::Hamming => SQUARED_L2,
            Metric::Cosine | Metric::InnerProduct => INNER_PRODUCT,
        };
        let fields =
            Fields { dim: self.dim as u32, len: self.len as u64, unused: UNUSED, is_trained: 1, metric };
        out.write_all(&tag)?;
        out.write_all(bytes_of(&fields))
    }

    /// An index and the one inside it must agree.
    pub fn check_inner(self, input: &Input<'_>, dim: usize, len: usize) -> Result<()> {
        if (dim, len) != (self.dim, self.len) {
            return Err(
                input.damaged(format!("it claims {} x {}, but holds {len} x {dim}", self.len, self.dim))
            );
        }
        Ok(())
    }
}

/// Passes the count of an array whose length earlier fields settle.
pub(super) fn expect_count(input: &mut Input<'_>, wanted: usize, what: &str) -> Result<()> {
    match input.value::<u64>(what)? {
        count if count == wanted as u64 => Ok(()),
        count => Err(input.damaged(format!("the array of {what} has {count} items, not {wanted}"))),
    }
}

pub(super) fn array<T: Pod>(input: &mut Input<'_>, what: &str) -> Result<Vec<T>> {
    let count: u64 = input.value(what)?;
    input.values(count as usize, what)
}

pub(super) fn skip_array<T>(input: &mut Input<'_>, what: &str) -> Result<()> {
    let count: u64 = input.value(what)?;
    input.skip(count as usize, size_of::<T>(), what)
}
