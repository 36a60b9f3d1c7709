//! Where an index's calls come in, and are sent on to the thread that suits them.

use std::sync::Arc;

use super::admission::Admission;
use super::call::{Call, Caller, Reply, SmallCall};
use super::staff::Staff;
use crate::index::filters::Filters;
use crate::index::groups::search_groups;
use crate::index::pools::in_live_pool;
use crate::index::snapshot::Snapshot;
use crate::search::{Request, Selection, Selections};
use crate::types::{Neighbors, Plan, Result, Rows, Vectors};
use crate::util::sync::{AtomicU64, Ordering};
use crate::util::{PerProcess, Pin, reply};

pub(crate) struct Desk(PerProcess<(Arc<Staff>, Admission)>);

impl Default for Desk {
    fn default() -> Self {
        Self(PerProcess::empty())
    }
}

impl Desk {
    fn open(
        &self,
        snapshot: &Snapshot,
    ) -> Arc<impl std::ops::Deref<Target = (Arc<Staff>, Admission)> + use<>> {
        let device = snapshot.store.on_gpu().map_or(0, |searcher| searcher.device_key());
        self.0.get_or(|| (Staff::of(device), Admission::new()))
    }

    /// Waits for the answers to valid `queries`. A caller does its own work, unless its call is small and not alone.
    pub fn search(
        &self,
        snapshot: &Pin<'_, Snapshot>,
        queries: Vectors<'_>,
        request: Request,
        selection: Arc<Selection>,
    ) -> Result<Neighbors> {
        let room = shared_room(snapshot, queries, &request, &selection);
        if room == 0 {
            return snapshot.store.search(queries, &request, &selection);
        }
        let desk = self.open(snapshot);
        let (_present, is_alone) = Presence::begin(&desk.0.callers);
        if is_alone {
            return snapshot.store.search(queries, &request, &selection);
        }
        let (sender, reply) = reply::channel(true);
        let queries = Rows::copy_of(queries)?;
        let call = Call {
            snapshot: snapshot.to_owned(),
            queries,
            request,
            _permit: None,
            caller: Caller(Some(sender)),
        };
        dispatch(&desk.0, call, selection, room);
        reply.wait()
    }

    /// Starts a search of valid `queries`, and does nothing that may block.
    pub fn begin(
        &self,
        snapshot: &Pin<'_, Snapshot>,
        queries: Vectors<'_>,
        request: Request,
        filters: &Filters,
    ) -> Result<Reply> {
        snapshot.store.on_gpu().map_or(Ok(()), |searcher| searcher.gpu.context.usable())?;
        let desk = self.open(snapshot);
        let (staff, admission) = &**desk;
        let hits = queries.len().saturating_mul(request.k.min(snapshot.catalog().live()));
        let permit = admission
            .admit(queries.bytes().len().saturating_add(hits.saturating_mul(Neighbors::HIT_BYTES)))?;
        let queries = in_live_pool(|| Rows::copy_of(queries))?;
        let (sender, reply) = reply::channel(false);
        let call = Call {
            snapshot: snapshot.to_owned(),
            queries,
            request,
            _permit: Some(permit),
            caller: Caller(Some(sender)),
        };
        let room_of = |selection: &Selection| shared_room(snapshot, call.queries.view(), &request, selection);
        match filters.selected(snapshot).map(|selection| (room_of(&selection), selection)) {
            Some((room @ 1.., selection)) => dispatch(staff, call, selection, room),
            _ => {
                let (own_staff, filters) = (staff.clone(), filters.clone());
                staff.workers.run(move |has_thread| match has_thread {
                    Ok(()) => serve(&own_staff, call, filters),
                    Err(error) => call.answer(Err(error)),
                });
            }
        }
        Ok(reply)
    }

    /// The small calls that the dispatcher has yet to see.
    #[cfg(all(test, not(loom)))]
    pub fn waiting(&self, snapshot: &Snapshot) -> usize {
        self.open(snapshot).0.waiting()
    }
}

/// The most queries in a launch that these may share, or 0.
fn shared_room(snapshot: &Snapshot, queries: Vectors<'_>, request: &Request, selection: &Selection) -> usize {
    snapshot.store.on_gpu().map_or(0, |searcher| searcher.shared_room(queries, request, selection))
}

fn dispatch(staff: &Staff, call: Call, selection: Arc<Selection>, room: usize) {
    let Call { snapshot, queries, request, .. } = &call;
    let found = snapshot.store.searcher().and_then(|searcher| {
        // A new filter is sent from here, so that it holds up no other call.
        searcher.gpu.context.usable().and_then(|()| searcher.send_filters(&[(&selection, false)]))?;
        let width = request.k.min(snapshot.catalog().live());
        Neighbors::unfilled(queries.view().len(), width, searcher.backend(), Plan::Graph)
    });
    match found {
        Ok(found) => staff.dispatch(SmallCall { selection, room, found, call }),
        Err(error) => call.answer(Err(error)),
    }
}

/// On a worker's thread.
fn serve(staff: &Staff, call: Call, filters: Filters) {
    if call.is_cancelled() {
        return;
    }
    let Call { snapshot, queries, request, .. } = &call;
    let queries = queries.view();
    let selections = filters.select(snapshot, queries.len());
    drop(filters);
    let outcome = match selections {
        Ok(Selections::Shared(selection)) => match shared_room(snapshot, queries, request, &selection) {
            0 => in_live_pool(|| snapshot.store.search(queries, request, &selection)),
            room => return dispatch(staff, call, selection, room),
        },
        Ok(Selections::Each(groups)) => in_live_pool(|| search_groups(snapshot, queries, request, groups)),
        Err(error) => Err(error),
    };
    call.answer(outcome);
}

/// Counts a caller for as long as it lives.
struct Presence<'a>(&'a AtomicU64);

impl<'a> Presence<'a> {
    /// Also says whether it is the only one.
    fn begin(callers: &'a AtomicU64) -> (Self, bool) {
        (Self(callers), callers.fetch_add(1, Ordering::Relaxed) == 0)
    }
}

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
