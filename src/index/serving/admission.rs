//! Bounds the asynchronous calls of an index that have not ended.

use std::sync::Arc;

use crate::types::{Advice, Error, ErrorKind, Result};
use crate::util::sync::{AtomicU64, Ordering};

const MOST_BYTES: u64 = 256 << 20;

/// A call counts as at least this, so there are at most 65,536.
const LEAST_BYTES: u64 = 4 << 10;

/// The bytes of their queries and answers.
pub(super) struct Admission(Arc<AtomicU64>);

/// Gives its bytes back when it is dropped.
pub(super) struct Permit(Arc<AtomicU64>, u64);

impl Admission {
    pub fn new() -> Self {
        Self(AtomicU64::new(0).into())
    }

    /// A call of any size is let in if it is alone.
    pub fn admit(&self, bytes: usize) -> Result<Permit> {
        let bytes = (bytes as u64).clamp(LEAST_BYTES, MOST_BYTES);
        let with = |taken: u64| Some(taken + bytes).filter(|&all| all <= MOST_BYTES);
        match self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, with) {
            Ok(_) => Ok(Permit(self.0.clone(), bytes)),
            Err(_) => {
                let message = "too many asynchronous searches are waiting: retry once some have ended";
                Err(Error::new(ErrorKind::Busy, Advice::Retry, message))
            }
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}
