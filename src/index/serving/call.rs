//! A search that leaves its caller's thread.

use std::sync::Arc;

use super::admission::Permit;
use super::board::{Board, Reply};
use super::bundle::Bundle;
use super::staff::Staff;
use crate::index::filters::Filters;
use crate::index::groups::search_groups;
use crate::index::pools::in_live_pool;
use crate::index::snapshot::Snapshot;
use crate::search::{Request, Selection, Selections};
use crate::types::{Neighbors, Plan, Result, Rows, Vectors};
use crate::util::{OwnedPin, Pin};

pub(super) struct Call {
    snapshot: OwnedPin<Snapshot>,
    queries: Rows,
    request: Request,
    permit: Option<Permit>,
    board: Board,
}

impl Call {
    pub fn new(
        snapshot: &Pin<'_, Snapshot>,
        queries: Vectors<'_>,
        request: Request,
        permit: Option<Permit>,
    ) -> Result<(Self, Reply)> {
        let (board, reply) = Board::new(queries.len());
        let queries = in_live_pool(|| Rows::copy_of(queries))?;
        Ok((Self { snapshot: snapshot.to_owned(), queries, request, permit, board }, reply))
    }

    /// Starts a bundle with a small call, whose launch has that much `room`.
    pub fn queue(self, staff: &Staff, selection: Arc<Selection>, room: usize) {
        let (row_type, len) = (self.queries.view().row_type(), self.queries.view().len());
        let found = self.snapshot.store.searcher().and_then(|searcher| {
            // A new filter is sent from here, so that it holds up no other call.
            searcher.gpu.context.usable().and_then(|()| searcher.send_filters(&[(&selection, false)]))?;
            let width = self.request.k.min(self.snapshot.catalog().live());
            Neighbors::unfilled(len, width, searcher.backend(), Plan::Graph)
        });
        match found {
            Ok(found) => {
                let Self { snapshot, queries, request, permit, board } = self;
                board.open(queries, found);
                staff.queue(Bundle {
                    snapshot,
                    selection,
                    request,
                    row_type,
                    len,
                    first_len: len,
                    room,
                    permit,
                    board,
                });
            }
            Err(error) => self.answer(Err(error)),
        }
    }

    /// On a worker's thread.
    pub fn serve(self, staff: &Staff, filters: Filters) {
        if !self.board.is_awaited() {
            return;
        }
        let Self { snapshot, queries, request, .. } = &self;
        let queries = queries.view();
        let selections = filters.select(snapshot, queries.len());
        drop(filters);
        let outcome = match selections {
            Ok(Selections::Shared(selection)) => match shared_room(snapshot, queries, request, &selection) {
                0 => in_live_pool(|| snapshot.store.search(queries, request, &selection)),
                room => return self.queue(staff, selection, room),
            },
            Ok(Selections::Each(groups)) => {
                in_live_pool(|| search_groups(snapshot, queries, request, groups))
            }
            Err(error) => Err(error),
        };
        self.answer(outcome);
    }

    /// Its caller is told once it holds nothing of the index.
    pub fn answer(self, outcome: Result<Neighbors>) {
        let Self { snapshot, permit, mut board, .. } = self;
        drop((snapshot, permit));
        board.close(outcome);
    }
}

/// The most queries in a launch that these may share, or 0.
pub(super) fn shared_room(
    snapshot: &Snapshot,
    queries: Vectors<'_>,
    request: &Request,
    selection: &Selection,
) -> usize {
    snapshot.store.on_gpu().map_or(0, |searcher| searcher.shared_room(queries, request, selection))
}
