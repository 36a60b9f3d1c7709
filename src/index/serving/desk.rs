//! Where an index's calls come in, and are sent on to the thread that suits them.

use std::ops::Deref;
use std::sync::Arc;

use super::admission::Admission;
use super::board::Reply;
use super::bundle::Bundle;
use super::call::{Call, shared_room};
use super::staff::Staff;
use crate::index::filters::Filters;
use crate::index::snapshot::Snapshot;
use crate::search::{Request, Selection};
use crate::types::{Neighbors, Result, Vectors};
use crate::util::sync::{AtomicU64, Ordering};
use crate::util::{PerProcess, Pin, Published};

pub(crate) struct Desk(PerProcess<(Arc<Staff>, Admission)>);

impl Default for Desk {
    fn default() -> Self {
        Self(PerProcess::empty())
    }
}

impl Desk {
    fn open(&self, snapshot: &Snapshot) -> Arc<impl Deref<Target = (Arc<Staff>, Admission)> + use<>> {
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
        let (staff, _) = &**desk;
        let (_present, is_alone) = Presence::begin(&staff.callers);
        if is_alone {
            return snapshot.store.search(queries, &request, &selection);
        }
        let suits = |last: &Bundle| {
            last.is_of_threads()
                && last.has_room_for(queries, &request)
                && Arc::ptr_eq(&last.selection, &selection)
        };
        let reply = staff.join(queries, suits).unwrap_or_else(|| {
            Call::new(snapshot, queries, request, None).map(|(call, reply)| {
                call.queue(staff, selection, room);
                reply
            })
        })?;
        staff.wait_for(reply)
    }

    /// Starts a search of valid `queries`, and does nothing that may block.
    pub fn begin(
        &self,
        published: &Published<Snapshot>,
        queries: Vectors<'_>,
        request: Request,
        filters: &Filters,
    ) -> Result<Reply> {
        // Such a bundle has made every check for it.
        let suits = |last: &Bundle| {
            !last.is_of_threads()
                && last.has_room_for(queries, &request)
                && published.is_current(&last.snapshot)
                && filters.selected(&last.snapshot).is_some_and(|own| Arc::ptr_eq(&own, &last.selection))
        };
        if let Some(joined) = self.0.with(|(staff, _)| staff.join(queries, suits)) {
            return joined;
        }
        let snapshot = &published.pin();
        snapshot.store.on_gpu().map_or(Ok(()), |searcher| searcher.gpu.context.usable())?;
        let desk = self.open(snapshot);
        let (staff, admission) = &**desk;
        let permit = admission.admit(queries, &request, snapshot)?;
        let (call, reply) = Call::new(snapshot, queries, request, Some(permit))?;
        match filters
            .selected(snapshot)
            .map(|selection| (shared_room(snapshot, queries, &request, &selection), selection))
        {
            Some((room @ 1.., selection)) => call.queue(staff, selection.into_owned(), room),
            _ => {
                let (own_staff, filters) = (staff.clone(), filters.clone());
                staff.workers.run(move |has_thread| match has_thread {
                    Ok(()) => call.serve(&own_staff, filters),
                    Err(error) => call.answer(Err(error)),
                });
            }
        }
        Ok(reply)
    }

    /// The queries of the small calls that the dispatcher has yet to see.
    #[cfg(all(test, not(loom)))]
    pub fn waiting(&self, snapshot: &Snapshot) -> usize {
        self.open(snapshot).0.waiting()
    }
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
