//! Reads the indexes that are only rows, one after another.

use super::header::{Header, expect_count, skip_array};
use super::kinds::{SCALARS, refusal};
use crate::interop::foreign::Foreign;
use crate::interop::input::Input;
use crate::types::{ElementType, Result, RowType, Rows};

/// The scalar quantisers that lose nothing of rows of their own type.
const FP16: u32 = 4;
const DIRECT: u32 = 5;
const DIRECT_SIGNED: u32 = 8;

/// An `IndexFlat`.
pub(super) fn read(input: &mut Input<'_>) -> Result<Foreign> {
    let header = Header::read(input)?;
    expect_count(input, header.len * header.dim, "the rows")?;
    rows(input, header, ElementType::F32)
}

/// An `IndexScalarQuantizer`, as `IndexHNSWCagra` uses one for rows that are not `f32`.
pub(super) fn read_narrow(input: &mut Input<'_>) -> Result<Foreign> {
    let header = Header::read(input)?;
    let element = match input.value("the quantiser")? {
        FP16 => ElementType::F16,
        DIRECT => ElementType::U8,
        DIRECT_SIGNED => ElementType::I8,
        _ => return Err(refusal(input, SCALARS)),
    };
    // How its ranges were trained, the dimension, the size of a row, and the ranges.
    input.value::<[u64; 3]>("the quantiser")?;
    skip_array::<f32>(input, "the quantiser")?;
    expect_count(input, header.len * header.dim * element.bytes(), "the rows")?;
    let mut foreign = rows(input, header, element)?;
    if element == ElementType::I8 {
        // FAISS adds 128.
        foreign.rows.bytes_mut().iter_mut().for_each(|byte| *byte ^= 0x80);
    }
    Ok(foreign)
}

fn rows(input: &mut Input<'_>, Header { dim, len, metric }: Header, element: ElementType) -> Result<Foreign> {
    let row_type = RowType { dim, element };
    input.check_holds(len, row_type.bytes(), "the rows")?;
    let mut rows = Rows::zeroed(len, row_type)?;
    input.read_into(rows.bytes_mut(), "the rows")?;
    Foreign::numbered(metric, rows)
}
