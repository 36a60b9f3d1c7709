//! Checks what C passes, as far as that can be done. Each error names the argument as the header does.

use std::ffi::{CStr, OsStr, c_char};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytemuck::CheckedBitPattern;

use crate::error::{Error, Result, guard};

pub fn given<T>(pointer: Option<T>, name: impl Display) -> Result<T> {
    pointer.ok_or_else(|| Error::invalid(format!("`{name}` is NULL")))
}

/// Runs the body of an exported function that makes a handle.
pub fn make<T>(
    out: Option<&mut MaybeUninit<*mut T>>,
    body: impl FnOnce() -> Result<T>,
) -> Option<Box<Error>> {
    guard(|| {
        let out = given(out, "out")?.write(std::ptr::null_mut());
        *out = Box::into_raw(Box::new(body()?));
        Ok(())
    })
}

pub fn constant<T: CheckedBitPattern>(value: u32, name: &str) -> Result<T> {
    bytemuck::checked::try_cast(value)
        .map_err(|_| Error::invalid(format!("`{name}` is {value}, which is none of its constants")))
}

pub fn check_array<T>(start: *const T, len: usize, name: &str) -> Result<()> {
    let fault = match () {
        () if len == 0 => return Ok(()),
        () if start.is_null() => "is NULL".to_owned(),
        () if !start.is_aligned() => format!("is not aligned to {} bytes", align_of::<T>()),
        () if len > isize::MAX as usize / size_of::<T>() => format!("cannot have {len} values"),
        () => return Ok(()),
    };
    Err(Error::invalid(format!("`{name}` {fault}")))
}

/// # Safety
/// Unless [`check_array`] refuses them, `len` values lie at `start`, and stay unchanged for `'a`.
pub unsafe fn array<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    check_array(start, len, name)?;
    // SAFETY: the check, and the caller's promise. An empty array may have any address.
    Ok(if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } })
}

/// Writes an answer. It makes no reference, since C's arrays may be uninitialised or overlap.
///
/// # Safety
/// `start` has passed [`check_array`], and has room for `values`.
pub unsafe fn fill<T>(start: *mut T, values: impl Iterator<Item = T>) {
    // SAFETY: the caller's promise.
    values.enumerate().for_each(|(at, value)| unsafe { start.add(at).write(value) });
}

/// # Safety
/// `start` is null, or a C string that stays unchanged for `'a`.
pub unsafe fn path<'a>(start: *const c_char, name: &str) -> Result<&'a Path> {
    check_array(start, 1, name)?;
    // SAFETY: the check, and the caller's promise.
    Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(start) }.to_bytes()).as_ref())
}

/// # Safety
/// As [`path`].
pub unsafe fn text<'a>(start: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise is the same.
    unsafe { path(start, name) }?.to_str().ok_or_else(|| Error::invalid(format!("`{name}` is not UTF-8")))
}

/// # Safety
/// As [`array`], and as [`path`] for each of its values.
pub unsafe fn texts<'a>(start: *const *const c_char, len: usize, name: &str) -> Result<Vec<&'a str>> {
    // SAFETY: the caller's promise is the same.
    unsafe {
        // Only a string that fails is worth the making of its name.
        let one = |(at, &start)| text(start, name).or_else(|_| text(start, &format!("{name}[{at}]")));
        array(start, len, name)?.iter().enumerate().map(one).collect()
    }
}
