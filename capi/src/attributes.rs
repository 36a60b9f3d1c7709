//! The named values that rows carry.

use std::borrow::Cow;
use std::ffi::c_char;
use std::mem::{MaybeUninit, take};

use crate::arguments::{array, given, make, text, texts};
use crate::error::{Error, Result, free, guard};

/// Named columns, each with a value for every row of one batch.
pub struct Attributes(warpwalk::Attributes);

/// NULL stands for no columns.
pub fn columns(attributes: Option<&Attributes>) -> Cow<'_, warpwalk::Attributes> {
    attributes.map(|attributes| Cow::Borrowed(&attributes.0)).unwrap_or_default()
}

fn extend(
    attributes: Option<&mut Attributes>,
    add: impl FnOnce(warpwalk::Attributes) -> warpwalk::Attributes,
) -> Result<()> {
    let Attributes(columns) = given(attributes, "attributes")?;
    *columns = add(take(columns));
    Ok(())
}

/// Makes attributes with no columns.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_attributes_new(
    out: Option<&mut MaybeUninit<*mut Attributes>>,
) -> Option<Box<Error>> {
    make(out, || Ok(Attributes(warpwalk::Attributes::new())))
}

/// Adds a column of integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_attributes_add_integers(
    attributes: Option<&mut Attributes>,
    name: *const c_char,
    values: *const i64,
    count: usize,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let (name, values) = unsafe { (text(name, "name")?, array(values, count, "values")?) };
        extend(attributes, |columns| columns.integers(name, values.iter().copied()))
    })
}

/// Adds a column of floats, none of them NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_attributes_add_floats(
    attributes: Option<&mut Attributes>,
    name: *const c_char,
    values: *const f64,
    count: usize,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let (name, values) = unsafe { (text(name, "name")?, array(values, count, "values")?) };
        extend(attributes, |columns| columns.floats(name, values.iter().copied()))
    })
}

/// Adds a column of strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_attributes_add_strings(
    attributes: Option<&mut Attributes>,
    name: *const c_char,
    values: *const *const c_char,
    count: usize,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let (name, values) = unsafe { (text(name, "name")?, texts(values, count, "values")?) };
        extend(attributes, |columns| columns.strings(name, values))
    })
}

/// Adds a column with a set of strings for each of `count` rows. Each row takes the next `sizes[row]` of `tags`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_attributes_add_tags(
    attributes: Option<&mut Attributes>,
    name: *const c_char,
    tags: *const *const c_char,
    tag_count: usize,
    sizes: *const usize,
    count: usize,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let (name, tags, sizes) =
            unsafe { (text(name, "name")?, texts(tags, tag_count, "tags")?, array(sizes, count, "sizes")?) };
        let total = sizes.iter().copied().fold(0, usize::saturating_add);
        if total != tag_count {
            return Err(Error::invalid(format!("`sizes` add up to {total}, but `tag_count` is {tag_count}")));
        }
        let mut rest = &tags[..];
        extend(attributes, |columns| {
            columns.tags(name, sizes.iter().flat_map(|&size| rest.split_off(..size)))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_attributes_free(attributes: Option<Box<Attributes>>) {
    free(attributes);
}
