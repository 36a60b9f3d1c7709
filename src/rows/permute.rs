//! Puts rows in another order in place, on every core.
//!
//! A permutation is a set of cycles. A few rows are set aside, which cuts the cycles into chains that share no row.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use crate::types::room::check_room;
use crate::types::{Result, Rows};

/// One row in this many is set aside.
const CUT: usize = 128;

#[derive(Clone, Copy)]
struct Start(*mut u8);

// SAFETY: the threads that share it touch different rows.
unsafe impl Sync for Start {}

impl Start {
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.wrapping_add(offset)
    }
}

/// Row `order[place]` moves to `place`. Panics unless `order` names every row once.
pub(crate) fn permute(rows: &mut Rows, order: &[u32]) -> Result<()> {
    let width = rows.view().row_bytes();
    assert_eq!(order.len(), rows.view().len());
    check_room(&[order.len()], "the rows' order")?;
    let aside = Rows::gather(rows.view(), &Vec::from_iter((0..order.len()).step_by(CUT)))?;
    let taken: Vec<AtomicBool> = order.iter().map(|_| AtomicBool::new(false)).collect();
    let start = Start(rows.bytes_mut().as_mut_ptr());
    // Fills places from `first` on, until one wants a row that `saved` has a copy of.
    let follow = |first: usize, saved: &dyn Fn(usize) -> Option<*const u8>| {
        let mut place = first;
        loop {
            let source = order[place] as usize;
            assert!(!taken[source].swap(true, Ordering::Relaxed), "row {source} is named twice");
            let copy = saved(source);
            // SAFETY: both rows exist. A chain has its first place to itself, and each later one by `taken`.
            unsafe { copy.unwrap_or(start.at(source * width)).copy_to(start.at(place * width), width) };
            if copy.is_some() {
                return;
            }
            place = source;
        }
    };
    let set_aside =
        |row: usize| row.is_multiple_of(CUT).then(|| aside.view().bytes()[row / CUT * width..].as_ptr());
    (0..order.len()).into_par_iter().step_by(CUT).for_each(|first| follow(first, &set_aside));

    // What is left are the cycles with no such row, which are short.
    let mut held = vec![0; width];
    for first in (0..order.len()).filter(|&row| !taken[row].load(Ordering::Relaxed)) {
        // SAFETY: the row exists, and no other thread is at work.
        unsafe { start.at(first * width).copy_to(held.as_mut_ptr(), width) };
        follow(first, &|row| (row == first).then_some(held.as_ptr()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::Vectors;

    #[test]
    fn long_cycles_short_ones_and_fixed_rows_all_end_in_place() {
        let mut random = fastrand::Rng::with_seed(5);
        for (len, stretch) in [(0, 1), (1, 1), (5000, 1), (5000, 3), (5000, 200), (5000, 5000)] {
            let mut order: Vec<u32> = (0..len).collect();
            order.chunks_mut(stretch).for_each(|part| random.shuffle(part));
            let values = |order: &[u32]| Vec::from_iter(order.iter().flat_map(|&row| [row as f32; 3]));
            let mut rows = Rows::copy_of(Vectors::new(&values(&Vec::from_iter(0..len)), 3).unwrap()).unwrap();
            permute(&mut rows, &order).unwrap();
            assert!(rows.view().bytes() == bytemuck::cast_slice::<f32, u8>(&values(&order)));
        }
    }
}
