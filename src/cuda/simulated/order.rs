//! Which queued work is known to come before what.

use std::collections::BTreeMap;

/// One piece of queued work: the id of its stream, and its place there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    stream: u64,
    place: u64,
}

/// For each stream, how much of its work is known to be over.
#[derive(Clone, Default)]
pub struct Clock(BTreeMap<u64, u64>);

impl Clock {
    pub fn follows(&self, stamp: Stamp) -> bool {
        self.0.get(&stamp.stream).is_some_and(|&place| place >= stamp.place)
    }

    pub fn join(&mut self, other: &Self) {
        for (&stream, &place) in &other.0 {
            let known = self.0.entry(stream).or_default();
            *known = place.max(*known);
        }
    }

    pub fn tick(&mut self, stream: u64) -> Stamp {
        let place = self.0.entry(stream).or_default();
        *place += 1;
        Stamp { stream, place: *place }
    }
}
