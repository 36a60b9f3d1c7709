//! A search that has left its caller's thread.

use std::sync::Arc;

use super::admission::Permit;
use crate::cuda::Searcher;
use crate::index::snapshot::Snapshot;
use crate::search::{Request, Selection};
use crate::types::{Advice, Error, ErrorKind, Neighbors, Result, Rows};
use crate::util::OwnedPin;
use crate::util::reply::{Receiver, Sender};

pub(crate) type Reply = Receiver<Result<Neighbors>>;

/// An outcome that is ready to be sent.
pub(super) type Letter = (Sender<Result<Neighbors>>, Result<Neighbors>);

/// Its caller is always told something: an error, if it is dropped. By then it holds nothing of the index.
pub(super) struct Call {
    pub snapshot: OwnedPin<Snapshot>,
    pub queries: Rows,
    pub request: Request,
    pub _permit: Option<Permit>,
    pub caller: Caller,
}

pub(super) struct Caller(pub Option<Sender<Result<Neighbors>>>);

impl Call {
    pub fn is_cancelled(&self) -> bool {
        self.caller.0.as_ref().is_none_or(Sender::is_abandoned)
    }

    pub fn answered(mut self, outcome: Result<Neighbors>) -> Letter {
        (self.caller.0.take().expect("a call is answered once"), outcome)
    }

    pub fn answer(self, outcome: Result<Neighbors>) {
        let (sender, outcome) = self.answered(outcome);
        sender.send(outcome);
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(sender) = self.0.take() {
            let message = "the thread that served this search panicked";
            sender.send(Err(Error::new(ErrorKind::Driver, Advice::Retry, message)));
        }
    }
}

/// A call of a few queries, which walk on a GPU.
pub(super) struct SmallCall {
    pub selection: Arc<Selection>,
    /// The most queries in its launch.
    pub room: usize,
    pub found: Neighbors,
    pub call: Call,
}

impl SmallCall {
    pub fn len(&self) -> usize {
        self.found.num_queries()
    }

    pub fn searcher(&self) -> &Searcher {
        self.call.snapshot.store.on_gpu().expect("only a GPU has small calls")
    }

    /// A selection is of one snapshot.
    pub fn can_join(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.selection, &other.selection)
            && self.call.request == other.call.request
            && self.call.queries.view().element() == other.call.queries.view().element()
    }

    pub fn answered(self) -> Letter {
        drop(self.selection);
        self.call.answered(Ok(self.found))
    }

    pub fn fail(self, error: Error) {
        drop(self.selection);
        self.call.answer(Err(error));
    }
}
