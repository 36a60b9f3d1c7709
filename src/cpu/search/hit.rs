//! A slot with its distance, and the best few of them.

use std::collections::BinaryHeap;

/// Packed so that hits sort by distance, then by slot. The lowest bit is a walk's mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hit(u64);

impl Hit {
    pub fn new(slot: u32, distance: f32) -> Self {
        // Adding zero turns -0 into 0.
        let bits = (distance + 0.0).to_bits();
        let ordered = bits ^ ((bits as i32 >> 31) as u32 | 1 << 31);
        Self(u64::from(ordered) << 32 | u64::from(slot) << 1)
    }

    pub fn slot(self) -> u32 {
        self.0 as u32 >> 1
    }

    pub fn distance(self) -> f32 {
        let ordered = (self.0 >> 32) as u32;
        f32::from_bits(ordered ^ ((!ordered as i32 >> 31) as u32 | 1 << 31))
    }

    pub fn is_marked(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn mark(&mut self) {
        self.0 |= 1;
    }
}

/// The `k` nearest hits of those offered.
pub(crate) struct Nearest {
    heap: BinaryHeap<Hit>,
    k: usize,
    /// The distance of the `k`-th, or infinity while there are fewer.
    pub limit: f32,
}

impl Nearest {
    pub fn new(k: usize) -> Self {
        Self { heap: BinaryHeap::with_capacity(k), k, limit: f32::INFINITY }
    }

    pub fn offer(&mut self, hit: Hit) {
        if self.heap.len() < self.k {
            self.heap.push(hit);
        } else if let Some(mut worst) = self.heap.peek_mut() {
            *worst = hit.min(*worst);
        }
        if self.heap.len() == self.k {
            self.limit = self.heap.peek().map_or(self.limit, |worst| worst.distance());
        }
    }

    pub fn into_sorted(self) -> Vec<Hit> {
        self.heap.into_sorted_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hits_sort_by_distance_then_slot_and_unpack() {
        let sorted = [(9, -3e30), (8, -1.0), (1, 0.0), (2, -0.0), (0, 1e-40), (i32::MAX as u32, 2.5)];
        let hits = sorted.map(|(slot, distance)| Hit::new(slot, distance));
        assert!(hits.is_sorted());
        assert_eq!(hits.map(|hit| (hit.slot(), hit.distance())), sorted);
    }
}
