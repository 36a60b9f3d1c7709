//! Which slots each write has changed, so that a save can bring a file up to date with those alone.

use crate::util::Paged;

/// The version that last changed each slot, cut to 32 bits. Once those wrap, a slot may seem changed that is not.
#[derive(Clone, Default)]
pub(crate) struct Changes {
    slots: Paged<u32>,
    /// The same for each [`STRETCH`] of slots.
    stretches: Paged<u32>,
}

const STRETCH: u32 = 256;

impl Changes {
    /// `slots` rise.
    pub fn note(&mut self, slots: &[u32], version: u64) {
        // 0 stands for never, so that version counts as the next.
        let stamp = (version as u32).max(1);
        let stretches = slots.chunk_by(|a, b| a / STRETCH == b / STRETCH).map(|run| run[0] / STRETCH);
        self.stretches.change(&Vec::from_iter(stretches), |old| *old = stamp);
        self.slots.change(slots, |old| *old = stamp);
    }

    /// The slots that changed after the version `then`, rising. It is under 2^31 writes old.
    pub fn since(&self, then: u64) -> Vec<u32> {
        let is_later = |stamp: u32| stamp != 0 && stamp.wrapping_sub(then as u32) as i32 > 0;
        let stretches = self.stretches.iter_from(0).filter(|&(_, &stamp)| is_later(stamp));
        let slots = stretches.flat_map(|(at, _)| at as u32 * STRETCH..(at as u32 + 1) * STRETCH);
        slots.filter(|&slot| is_later(self.slots.get(slot as usize))).collect()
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
