//! Calls of one kind, of a few queries each, which have left their callers' threads to walk on a GPU.

use std::sync::Arc;

use super::admission::Permit;
use super::board::{Board, Reply};
use crate::cuda::Searcher;
use crate::index::snapshot::Snapshot;
use crate::search::{Request, Selection};
use crate::types::{Error, Result, RowType, Vectors};
use crate::util::OwnedPin;

/// By the time that the last caller is told, it holds nothing of the index.
pub(super) struct Bundle {
    pub snapshot: OwnedPin<Snapshot>,
    pub selection: Arc<Selection>,
    pub request: Request,
    pub row_type: RowType,
    /// Its number of queries, those of its first call, and the most in its launch.
    pub len: usize,
    pub first_len: usize,
    pub room: usize,
    /// Tasks have one. Threads need none, since each makes one call at a time.
    pub permit: Option<Permit>,
    pub board: Board,
}

impl Bundle {
    pub fn searcher(&self) -> &Searcher {
        self.snapshot.store.on_gpu().expect("only a GPU has small calls")
    }

    /// A selection is of one snapshot.
    pub fn may_share_a_launch(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.selection, &other.selection)
            && (self.request, self.row_type) == (other.request, other.row_type)
    }

    /// Whether such a call may join it, if that has its selection. One that is no larger than the first is small too.
    pub fn has_room_for(&self, queries: Vectors<'_>, request: &Request) -> bool {
        (1..=self.first_len.min(self.room - self.len)).contains(&queries.len())
            && (self.request, self.row_type) == (*request, queries.row_type())
    }

    pub fn is_of_threads(&self) -> bool {
        self.permit.is_none()
    }

    pub fn join(&mut self, queries: Vectors<'_>) -> Result<Reply> {
        self.permit.iter_mut().try_for_each(|permit| permit.admit(queries, &self.request, &self.snapshot))?;
        self.board.join(queries).inspect(|_| self.len += queries.len())
    }

    pub fn into_board(self) -> Board {
        self.board
    }

    pub fn fail(self, error: &Error) {
        self.into_board().close(Err(error.clone()));
    }
}
