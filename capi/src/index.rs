//! The handle of an index, and what can be read from it.

use std::ffi::c_char;
use std::fmt::Display;
use std::mem::MaybeUninit;

use crate::arguments::{array, check_array, fill, given, make};
use crate::error::{Error, free, guard};
use crate::options::Options;
use crate::rows::Element;

/// A nearest-neighbour index. Any number of threads may search and write it at once.
pub struct Index(pub warpwalk::Index);

/// What an index holds, and where.
#[repr(C)]
pub struct Info {
    /// The number of rows.
    count: usize,
    /// The number of slots that hold a removed row.
    removed: usize,
    /// The number of values in a row.
    dim: usize,
    /// The type in which rows are stored.
    element: Element,
    /// As warpwalk_options_set_metric takes it.
    metric: [c_char; 16],
    /// "cpu" or "cuda:N".
    device: [c_char; 16],
}

fn short_name(name: impl Display) -> [c_char; 16] {
    let mut letters = [0; 16];
    letters[..15].iter_mut().zip(name.to_string().bytes()).for_each(|(to, from)| *to = from as c_char);
    letters
}

#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_info(
    index: Option<&Index>,
    out: Option<&mut MaybeUninit<Info>>,
) -> Option<Box<Error>> {
    guard(|| {
        let info = given(index, "index")?.0.info();
        given(out, "out")?.write(Info {
            count: info.len,
            removed: info.removed,
            dim: info.dim,
            element: Element::of(info.element)?,
            metric: short_name(info.metric),
            device: short_name(info.backend),
        });
        Ok(())
    })
}

/// Reads the stored row of each id into `values`, which has `id_count` times `dim` floats. An id that the index
/// lacks gets NaN, which no row holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_get(
    index: Option<&Index>,
    ids: *const u64,
    id_count: usize,
    values: *mut f32,
    value_count: usize,
) -> Option<Box<Error>> {
    guard(|| {
        let Index(index) = given(index, "index")?;
        let dim = index.info().dim;
        if id_count.checked_mul(dim) != Some(value_count) {
            return Err(Error::invalid(format!(
                "`value_count` is {value_count}, which is not {id_count} rows of {dim}"
            )));
        }
        check_array(values, value_count, "values")?;
        // SAFETY: the header's contract.
        let rows = index.get(unsafe { array(ids, id_count, "ids") }?)?;
        let missing = vec![f32::NAN; dim];
        let all = rows.iter().flat_map(|row| row.as_ref().unwrap_or(&missing)).copied();
        // SAFETY: checked above.
        unsafe { fill(values, all.take(value_count)) };
        Ok(())
    })
}

/// Makes a separate index with the same rows and graph, where `options` say.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_copy_to(
    index: Option<&Index>,
    options: Option<&Options>,
    out: Option<&mut MaybeUninit<*mut Index>>,
) -> Option<Box<Error>> {
    make(out, || Ok(Index(given(index, "index")?.0.copy_to(&given(options, "options")?.for_load())?)))
}

/// It waits for the index's searches that are still queued on streams.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_index_free(index: Option<Box<Index>>) {
    free(index);
}
