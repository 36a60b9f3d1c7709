//! The edges as the host keeps them: one array from the build or load, under small pages of the lists that writes
//! have changed. Clones share every page that neither has changed.

use std::sync::Arc;

use super::adjacency::{DEGREE, List, NO_EDGE};
use crate::util::Paged;

/// A write copies the page of each list that it changes, and those lie far apart.
const PAGE: usize = 4;
const PAGES_A_GROUP: usize = 32;

type Group = [Option<Arc<[List; PAGE]>>; PAGES_A_GROUP];

#[derive(Clone, Default)]
pub(crate) struct HostEdges {
    flat: Arc<Vec<List>>,
    groups: Paged<Option<Arc<Group>>, 64>,
    /// How many pages lie over the array. It goes once they all do.
    covered: usize,
}

impl HostEdges {
    pub fn new(flat: Vec<List>) -> Self {
        Self { flat: flat.into(), ..Self::default() }
    }

    /// The most memory that changing that many `lists` of all `slots` takes.
    pub fn bytes_to_change(lists: usize, slots: usize) -> usize {
        let [pages, groups] = [PAGE, PAGE * PAGES_A_GROUP].map(|size| lists.min(slots.div_ceil(size)));
        (pages * size_of::<[List; PAGE]>() + groups * size_of::<Group>()) * 9 / 8
    }

    /// A slot that was never given a list has an empty one.
    #[inline(always)]
    pub fn get(&self, slot: u32) -> &List {
        let slot = slot as usize;
        let group = self.groups.at(slot / PAGE / PAGES_A_GROUP).and_then(Option::as_deref);
        match group.and_then(|group| group[slot / PAGE % PAGES_A_GROUP].as_deref()) {
            Some(page) => &page[slot % PAGE],
            None => self.flat.get(slot).unwrap_or(&[NO_EDGE; DEGREE]),
        }
    }

    pub fn lists(&self, slots: &[u32]) -> Vec<List> {
        slots.iter().map(|&slot| *self.get(slot)).collect()
    }

    pub fn get_mut(&mut self, slot: u32) -> &mut List {
        let slot = slot as usize;
        // A build has the array to itself.
        if self.covered == 0 && slot < self.flat.len() && Arc::strong_count(&self.flat) == 1 {
            return &mut Arc::make_mut(&mut self.flat)[slot];
        }
        let group = Arc::make_mut(self.groups.at_mut(slot / PAGE / PAGES_A_GROUP).get_or_insert_default());
        let page = group[slot / PAGE % PAGES_A_GROUP].get_or_insert_with(|| {
            let first = slot / PAGE * PAGE;
            let page = std::array::from_fn(|at| *self.flat.get(first + at).unwrap_or(&[NO_EDGE; DEGREE]));
            self.covered += usize::from(first < self.flat.len());
            if self.covered == self.flat.len().div_ceil(PAGE) && self.covered > 0 {
                self.flat = Arc::default();
            }
            Arc::new(page)
        });
        &mut Arc::make_mut(page)[slot % PAGE]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_keeps_its_lists_and_the_array_goes_once_it_is_covered() {
        let built = HostEdges::new((0..301).map(|slot| [slot; DEGREE]).collect());
        let mut written = built.clone();
        for slot in (0..310).rev() {
            assert_eq!(written.flat.is_empty(), slot < 3);
            written.get_mut(slot)[0] = 1000 + slot;
        }
        for slot in 0..310 {
            let old = if slot < 301 { slot } else { NO_EDGE };
            assert_eq!(
                [built.get(slot)[0], written.get(slot)[0], written.get(slot)[1]],
                [old, 1000 + slot, old]
            );
        }
    }
}
