//! Reads cuVS's CAGRA files: an element type, then one NPY record for each field.

use super::foreign::{Foreign, Lists};
use super::input::Input;
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{ElementType, Metric, Result, RowType, Rows, check_dim, check_len};

const NPY_1_0: [u8; 8] = *b"\x93NUMPY\x01\x00";

/// cuVS's enums have been written both ways.
const WORD: &[&str] = &["<u4", "<i4"];

/// Bits of the field that says what follows the graph.
const HAS_ROWS: u32 = 1;
const HAS_IDS: u32 = 2;

/// The ways that rows are stored, of those that hold any.
const PLAIN_ROWS: u32 = 2;
const QUANTISED_ROWS: u32 = 3;

pub(crate) fn recognises(start: &[u8]) -> bool {
    start.get(4..12) == Some(&NPY_1_0)
}

pub(crate) fn read(input: &mut Input<'_>) -> Result<Foreign> {
    let (element, names) = element(input)?;
    let version = word(input, "the version")?;
    if !(4..=6).contains(&version) {
        return Err(input.unusable(format!("its CAGRA format is version {version}, and 4 to 6 can be read")));
    }
    if version == 6 {
        word(input, "the kind of dataset")?;
    }
    let len = word(input, "the number of rows")? as usize;
    let dim = word(input, "the dimension")? as usize;
    check_len(len).and(check_dim(dim)).map_err(|error| input.unusable(error))?;
    let degree = word(input, "the degree")? as usize;
    let metric = metric(input)?;
    record(input, WORD, &format!("{len}, {degree}"), "the graph")?;
    let places = input.values(len * degree, "the graph")?;

    let parts = if version == 4 {
        record(input, &["|u1"], "", "the list of parts")?;
        input.value::<u8>("the list of parts")?.into()
    } else {
        word(input, "the list of parts")?
    };
    match if parts & HAS_ROWS == 0 { 0 } else { word(input, "the kind of rows")? } {
        PLAIN_ROWS => {}
        QUANTISED_ROWS => {
            return Err(input.unusable("its rows are compressed (VPQ): build from the originals"));
        }
        _ => return Err(input.unusable("it holds a graph but no rows: save it again with include_dataset")),
    }
    // These repeat what the rows' own record says.
    word(input, "the rows' type")?;
    record(input, &["<i8"], "", "the number of rows")?;
    input.value::<i64>("the number of rows")?;
    word(input, "the dimension")?;
    word(input, "the stride")?;

    record(input, names, &format!("{len}, {dim}"), "the rows")?;
    input.check_holds(len, dim * element.bytes(), "the rows")?;
    let mut rows = Rows::zeroed(len, RowType { dim, element })?;
    check_room(&[len * BOOKKEEPING], "the ids")?;
    input.read_into(rows.bytes_mut(), "the rows")?;
    let ids = if parts & HAS_IDS == 0 {
        (0..len as u64).collect()
    } else {
        record(input, WORD, &format!("{len},"), "the source ids")?;
        input.values::<u32>(len, "the source ids")?.into_iter().map(u64::from).collect()
    };
    Ok(Foreign { metric, rows, ids, removed: Vec::new(), lists: Some(Lists { places, degree }) })
}

/// The type of the rows, and its names in NPY records.
fn element(input: &mut Input<'_>) -> Result<(ElementType, &'static [&'static str])> {
    match &input.value::<[u8; 4]>("the element type")? {
        b"<f4\0" => Ok((ElementType::F32, &["<f4"])),
        b"<e2\0" | b"<f2\0" => Ok((ElementType::F16, &["<e2", "<f2"])),
        b"|i1\0" => Ok((ElementType::I8, &["|i1"])),
        b"|u1\0" => Ok((ElementType::U8, &["|u1"])),
        other => Err(input.unusable(format!("its element type, {}, is unknown", other[..3].escape_ascii()))),
    }
}

fn metric(input: &mut Input<'_>) -> Result<Metric> {
    let name = match word(input, "the metric")? {
        0 => return Ok(Metric::SquaredL2),
        2 => return Ok(Metric::Cosine),
        6 => return Ok(Metric::InnerProduct),
        3 => "L1".to_owned(),
        20 => "Hamming".to_owned(),
        code => format!("cuVS's number {code}"),
    };
    Err(input.unusable(format!("its metric is {name}, and only l2, cosine and ip are read")))
}

fn word(input: &mut Input<'_>, what: &str) -> Result<u32> {
    record(input, WORD, "", what)?;
    input.value(what)
}

/// Passes the header of a record that must have one of `types`, and `shape`. Earlier fields settle
/// both, so the header is only compared. NPY libraries refuse `<e2`, cuVS's name for `f16`.
fn record(input: &mut Input<'_>, types: &[&str], shape: &str, what: &str) -> Result<()> {
    if input.value::<[u8; 8]>(what)? != NPY_1_0 {
        return Err(input.damaged(format!("the record of {what} is missing, so it is no whole CAGRA index")));
    }
    let length: u16 = input.value(what)?;
    let header = input.values::<u8>(length.into(), what)?;
    let expected = |name| format!("{{'descr': '{name}', 'fortran_order': False, 'shape': ({shape})");
    if !types.iter().any(|name| header.starts_with(expected(name).as_bytes())) {
        let found = String::from_utf8_lossy(&header);
        let found = found.trim_end();
        let wanted = types[0];
        return Err(input.damaged(format!("{what} should be {wanted} of shape ({shape}), not {found:.100}")));
    }
    Ok(())
}
