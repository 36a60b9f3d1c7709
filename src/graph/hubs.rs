//! Rows that lie far nearer to the centre than the rest, as zero rows do. They are among the nearest to any noisy
//! query, yet to no row, so hardly an edge leads to them. Every search starts from them too.
//!
//! They are found again at each load, so files and imported graphs need not have them.

use crate::util::SlotSet;

/// They lead to each other, so a few are enough.
const MOST: usize = 8;

/// A hub's squared distance from the centre is under this share of what nineteen rows in twenty exceed.
const SHARE: f32 = 0.5;

#[derive(Clone, Default)]
pub(crate) struct Hubs {
    bar: f32,
    /// Nearest first, each after its squared distance from the centre.
    rows: Vec<(f32, u32)>,
}

impl Hubs {
    /// Takes the live slots, each after its squared distance from the centre.
    pub fn among(rows: impl Iterator<Item = (f32, u32)> + Clone, count: usize) -> Self {
        let mut sample: Vec<f32> = rows.clone().step_by(count / 1024 + 1).map(|row| row.0).collect();
        sample.sort_by(f32::total_cmp);
        let bar = sample.get(sample.len() / 20).map_or(0.0, |near| SHARE * near);
        Self { bar, rows: Vec::new() }.and_among(rows)
    }

    /// The same, for more slots.
    pub fn and_among(&self, rows: impl Iterator<Item = (f32, u32)>) -> Self {
        let central =
            rows.filter(|&(distance, slot)| distance < self.bar && self.slots().all(|hub| hub != slot));
        let mut rows: Vec<_> = self.rows.iter().copied().chain(central).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        rows.truncate(MOST);
        Self { bar: self.bar, rows }
    }

    pub fn without(&self, slots: &SlotSet) -> Self {
        Self {
            bar: self.bar,
            rows: self.rows.iter().copied().filter(|&(_, slot)| !slots.has(slot)).collect(),
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = u32> {
        self.rows.iter().map(|&(_, slot)| slot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_few_rows_far_nearer_than_the_rest_are_hubs() {
        let mut from_centre = vec![1.0; 1000];
        assert_eq!(Hubs::among(from_centre.iter().copied().zip(0..), 1000).slots().count(), 0);
        from_centre[3] = 0.6;
        from_centre[5] = 0.4;
        from_centre[900] = 0.1;
        let hubs = Hubs::among(from_centre.iter().copied().zip(0..), 1000);
        assert_eq!(Vec::from_iter(hubs.slots()), [900, 5]);
        let more = hubs.and_among([(0.1, 900)].into_iter().chain([0.2; 20].into_iter().zip(1000..)));
        assert!(more.slots().eq([900].into_iter().chain(1000..1007)));
    }
}
