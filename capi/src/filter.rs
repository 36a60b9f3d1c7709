//! Which rows a search may return.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use bytemuck::CheckedBitPattern;
use warpwalk::{AttributeValue, col};

use crate::arguments::{array, constant, given, make, text, texts};
use crate::error::{Error, Result, free};

/// The rows that a search may return. It works with any index, and a search fails if that lacks an attribute that
/// it names. One that is kept is sent to a GPU only once.
pub struct Filter(pub warpwalk::Filter);

/// How a row's attribute, on the left, is compared with a value.
#[derive(Clone, Copy, CheckedBitPattern)]
#[repr(u32)]
#[expect(dead_code, reason = "they are cast from the caller's integers")]
pub enum Comparison {
    Eq = 1,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

fn compare(name: &str, comparison: u32, value: impl Into<AttributeValue>) -> Result<Filter> {
    let column = col(name);
    Ok(Filter(match constant(comparison, "comparison")? {
        Comparison::Eq => column.eq(value),
        Comparison::Ne => column.ne(value),
        Comparison::Lt => column.lt(value),
        Comparison::Le => column.le(value),
        Comparison::Gt => column.gt(value),
        Comparison::Ge => column.ge(value),
    }))
}

/// The rows with these ids. With none, a search has no hits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_allow(
    ids: *const u64,
    id_count: usize,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    make(out, || {
        // SAFETY: the header's contract.
        let ids = unsafe { array(ids, id_count, "ids") }?;
        Ok(Filter(warpwalk::Filter::allow(ids.iter().copied())))
    })
}

/// The rows with other ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_deny(
    ids: *const u64,
    id_count: usize,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    make(out, || {
        // SAFETY: the header's contract.
        let ids = unsafe { array(ids, id_count, "ids") }?;
        Ok(Filter(warpwalk::Filter::deny(ids.iter().copied())))
    })
}

/// The rows whose number `name` stands to `value` as `comparison`, a WarpwalkComparison, says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_compare_integer(
    name: *const c_char,
    comparison: u32,
    value: i64,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    // SAFETY: the header's contract.
    make(out, || unsafe { compare(text(name, "name")?, comparison, value) })
}

/// The same for a float. Integers and floats compare with each other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_compare_float(
    name: *const c_char,
    comparison: u32,
    value: f64,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    // SAFETY: the header's contract.
    make(out, || unsafe { compare(text(name, "name")?, comparison, value) })
}

/// The same for a string, by WARPWALK_COMPARISON_EQ or WARPWALK_COMPARISON_NE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_compare_string(
    name: *const c_char,
    comparison: u32,
    value: *const c_char,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    // SAFETY: the header's contract.
    make(out, || unsafe { compare(text(name, "name")?, comparison, text(value, "value")?) })
}

/// The rows whose number `name` is one of `values`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_in_integers(
    name: *const c_char,
    values: *const i64,
    count: usize,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    make(out, || {
        // SAFETY: the header's contract.
        let (name, values) = unsafe { (text(name, "name")?, array(values, count, "values")?) };
        Ok(Filter(col(name).is_in(values.iter().copied())))
    })
}

/// The same for floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_in_floats(
    name: *const c_char,
    values: *const f64,
    count: usize,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    make(out, || {
        // SAFETY: the header's contract.
        let (name, values) = unsafe { (text(name, "name")?, array(values, count, "values")?) };
        Ok(Filter(col(name).is_in(values.iter().copied())))
    })
}

/// The same for strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_in_strings(
    name: *const c_char,
    values: *const *const c_char,
    count: usize,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    make(out, || {
        // SAFETY: the header's contract.
        let (name, values) = unsafe { (text(name, "name")?, texts(values, count, "values")?) };
        Ok(Filter(col(name).is_in(values)))
    })
}

/// The rows that have `tag` among their tags `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_filter_contains(
    name: *const c_char,
    tag: *const c_char,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    // SAFETY: the header's contract.
    make(out, || unsafe { Ok(Filter(col(text(name, "name")?).contains(text(tag, "tag")?))) })
}

/// The rows that both allow. As with the next two, the result is a new filter, and you still free its parts.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_filter_and(
    left: Option<&Filter>,
    right: Option<&Filter>,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    make(out, || Ok(Filter(given(left, "left")?.0.clone() & given(right, "right")?.0.clone())))
}

/// The rows that either allows.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_filter_or(
    left: Option<&Filter>,
    right: Option<&Filter>,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    make(out, || Ok(Filter(given(left, "left")?.0.clone() | given(right, "right")?.0.clone())))
}

/// The rows that `filter` does not allow.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_filter_not(
    filter: Option<&Filter>,
    out: Option<&mut MaybeUninit<*mut Filter>>,
) -> Option<Box<Error>> {
    make(out, || Ok(Filter(!given(filter, "filter")?.0.clone())))
}

#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_filter_free(filter: Option<Box<Filter>>) {
    free(filter);
}
