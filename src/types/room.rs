//! Host memory whose size the input decides. Rust aborts when an allocation fails, so each such array is either
//! made here, or follows a check that there is room for it.

use bytemuck::Pod;

use super::error::{Advice, Error, ErrorKind, Result};

/// What a large allocation must leave for the small ones that follow it. Anything less counts as small.
const HEADROOM: usize = 1 << 20;

/// The most that a step needs for each row, beside its values and edges: for lists of ids and slots, and to sort them.
pub(crate) const BOOKKEEPING: usize = 64;

/// Checks that arrays of all these sizes in bytes can be held at once. It touches none of their pages.
#[track_caller]
pub(crate) fn check_room(arrays: &[usize], purpose: &str) -> Result<()> {
    let bytes = arrays.iter().copied().fold(0, usize::saturating_add);
    if bytes < HEADROOM || can_hold(arrays) { Ok(()) } else { Err(no_room(bytes, purpose)) }
}

fn can_hold(arrays: &[usize]) -> bool {
    let mut held = Vec::<u8>::new();
    let fits = match arrays {
        [] => held.try_reserve_exact(HEADROOM).is_ok(),
        [first, rest @ ..] => held.try_reserve_exact(*first).is_ok() && can_hold(rest),
    };
    // Otherwise the compiler may drop the allocation, and take it to succeed.
    std::hint::black_box(held);
    fits
}

/// Makes room for `more` values, as [`Vec::reserve`] does.
#[track_caller]
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize, purpose: &str) -> Result<()> {
    let bytes = values.len().saturating_add(more).saturating_mul(size_of::<T>());
    let fits = more <= values.capacity() - values.len()
        || values.try_reserve(more).is_ok() && (bytes < HEADROOM || can_hold(&[]));
    if fits { Ok(()) } else { Err(no_room(bytes, purpose)) }
}

#[track_caller]
pub(crate) fn repeated<T: Clone>(value: T, count: usize, purpose: &str) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, count, purpose)?;
    values.resize(count, value);
    Ok(values)
}

#[track_caller]
pub(crate) fn zeros<T: Pod>(count: usize, purpose: &str) -> Result<Vec<T>> {
    let bytes = count.saturating_mul(size_of::<T>());
    match bytemuck::try_zeroed_vec(count) {
        Ok(values) if bytes < HEADROOM || can_hold(&[]) => Ok(values),
        _ => Err(no_room(bytes, purpose)),
    }
}

#[track_caller]
pub(crate) fn no_room(bytes: usize, purpose: &str) -> Error {
    let message = format!("the host has no room for {purpose}: {bytes} bytes were wanted");
    Error::new(ErrorKind::OutOfMemory, Advice::FixCall, message)
}
