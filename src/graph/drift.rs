//! Tells when the rows have moved so far from those that the codes were fitted to that they need a new fit.

/// A fit is due once one live row in this many is a misfit,
const LIVE_A_MISFIT: f64 = 12.0;
/// if those are at least this many.
const FEWEST_MISFITS: f64 = 16.0;

/// A row is far out if its squared distance from the centre is this many times what one in twenty exceeded.
const FAR_OUT: f32 = 1.5;

/// A fit to fewer rows than this says little.
const FEWEST_FITTED: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct Drift {
    bar: f32,
    /// The live rows at the fit.
    fitted: usize,
    /// About how many live rows came later, and are coded badly.
    misfits: f64,
}

impl Drift {
    /// Takes the squared distance from the centre of each of `count` live rows.
    pub fn among(from_centre: impl Iterator<Item = f32>, count: usize) -> Self {
        let mut sample: Vec<f32> = from_centre.step_by(count / 1024 + 1).collect();
        sample.sort_by(f32::total_cmp);
        let bar = sample.get(sample.len() * 19 / 20).map_or(0.0, |far| FAR_OUT * far);
        Self { bar, fitted: count, misfits: 0.0 }
    }

    /// Notes an added row, which `is_coarse` if the back end found the codes to be.
    pub fn add(&mut self, from_centre: f32, is_coarse: bool) {
        self.misfits += f64::from(is_coarse || from_centre > self.bar);
    }

    /// Notes that `count` of the `live` rows are removed. Which of them were misfits is not known.
    pub fn remove(&mut self, count: usize, live: usize) {
        self.misfits *= 1.0 - count as f64 / live.max(1) as f64;
    }

    pub fn is_due(&self, live: usize) -> bool {
        self.misfits > FEWEST_MISFITS.max(live as f64 / LIVE_A_MISFIT)
            || live >= 2 * self.fitted.max(FEWEST_FITTED)
    }

    /// For a fit that there was no room for. It comes due again after as many more rows.
    pub fn put_off(&mut self, live: usize) {
        *self = Self { fitted: live, misfits: 0.0, ..*self };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fit_is_due_when_rows_move_out_or_double_and_not_for_steady_churn() {
        let fitted = Drift::among((0..1200).map(|row| row as f32), 1200);
        assert_eq!([2399, 2400].map(|live| fitted.is_due(live)), [false, true]);
        let churned = |is_misfit: fn(usize) -> bool| {
            let mut drift = fitted;
            (0..12_000).position(|row| {
                drift.remove(1, 1200);
                drift.add(if is_misfit(row) { 2000.0 } else { 1000.0 }, false);
                drift.is_due(1200)
            })
        };
        assert_eq!([churned(|row| row % 20 == 0), churned(|_| true)], [None, Some(104)]);
    }
}
