//! Bounds the asynchronous calls of an index that have not ended.

use std::sync::Arc;

use crate::index::snapshot::Snapshot;
use crate::search::Request;
use crate::types::{Advice, Error, ErrorKind, Neighbors, Result, Vectors};
use crate::util::sync::{AtomicU64, Ordering};

const MOST_BYTES: u64 = 256 << 20;

/// A call counts as at least this, so there are at most 65,536.
const LEAST_BYTES: u64 = 4 << 10;

/// The bytes of their queries and answers.
pub(super) struct Admission(Arc<AtomicU64>);

/// Gives back the bytes of the calls that it let in when it is dropped.
pub(super) struct Permit(Arc<AtomicU64>, u64);

impl Admission {
    pub fn new() -> Self {
        Self(AtomicU64::new(0).into())
    }

    /// For a first call.
    pub fn admit(&self, queries: Vectors<'_>, request: &Request, snapshot: &Snapshot) -> Result<Permit> {
        let mut permit = Permit(self.0.clone(), 0);
        permit.admit(queries, request, snapshot).map(|()| permit)
    }
}

impl Permit {
    /// A call of any size is let in if it is alone.
    pub fn admit(&mut self, queries: Vectors<'_>, request: &Request, snapshot: &Snapshot) -> Result<()> {
        let hits = queries.len().saturating_mul(request.k.min(snapshot.catalog().live()));
        let bytes = queries.bytes().len().saturating_add(hits.saturating_mul(Neighbors::HIT_BYTES));
        let bytes = (bytes as u64).clamp(LEAST_BYTES, MOST_BYTES);
        let with = |taken: u64| Some(taken + bytes).filter(|&all| all <= MOST_BYTES);
        if self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, with).is_err() {
            let message = "too many asynchronous searches are waiting: retry once some have ended";
            return Err(Error::new(ErrorKind::Busy, Advice::Retry, message));
        }
        self.1 += bytes;
        Ok(())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}
