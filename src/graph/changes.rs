//! Which slots each write has changed, so that a save can bring a file up to date with those alone.

use std::sync::Arc;

use crate::util::Paged;

const STRETCH: u32 = 256;

/// The version that last changed each slot, cut to 32 bits. Once those wrap, a slot may seem changed that is not.
#[derive(Clone, Default)]
pub(crate) struct Changes(Paged<Option<Stretch>, 64>);

#[derive(Clone)]
struct Stretch {
    latest: u32,
    stamps: Arc<[u32; STRETCH as usize]>,
}

impl Changes {
    /// `slots` rise.
    pub fn note(&mut self, slots: &[u32], version: u64) {
        // 0 stands for never, so that version counts as the next.
        let stamp = (version as u32).max(1);
        for run in slots.chunk_by(|a, b| a / STRETCH == b / STRETCH) {
            let stretch = self.0.at_mut((run[0] / STRETCH) as usize);
            let stretch = stretch.get_or_insert_with(|| Stretch { latest: 0, stamps: Arc::new([0; _]) });
            stretch.latest = stamp;
            let stamps = Arc::make_mut(&mut stretch.stamps);
            run.iter().for_each(|slot| stamps[(slot % STRETCH) as usize] = stamp);
        }
    }

    /// The slots that changed after the version `then`, rising. It is under 2^31 writes old.
    pub fn since(&self, then: u64) -> Vec<u32> {
        let is_later = |stamp: u32| stamp != 0 && stamp.wrapping_sub(then as u32) as i32 > 0;
        let stretches = self.0.iter_from(0).filter_map(|(at, stretch)| Some((at as u32, stretch.as_ref()?)));
        let later = stretches.filter(|(_, stretch)| is_later(stretch.latest));
        let stamps = later.flat_map(|(at, stretch)| (at * STRETCH..).zip(&*stretch.stamps));
        stamps.filter(|&(_, &stamp)| is_later(stamp)).map(|(slot, _)| slot).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_change_is_lost_when_the_versions_wrap() {
        for start in [0, u64::from(u32::MAX) - 2] {
            let mut changes = Changes::default();
            (1..=4).for_each(|write| changes.note(&[write, 1000 * write], start + u64::from(write)));
            assert_eq!(changes.since(start + 2), [3, 4, 3000, 4000]);
            assert_eq!(changes.since(start + 4), []);
        }
    }
}
