//! Chooses the efforts to measure: a ladder, with extra points where recall crosses a floor.

use anyhow::Result;
use warpwalk::Plan;

const LADDER: [f32; 15] = [0.2, 0.3, 0.45, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6, 8.0, 11.0, 16.0, 22.0, 32.0];

/// The recalls at which libraries are compared.
const FLOORS: [f64; 2] = [0.95, 0.99];

/// Past this recall, more effort shows nothing new.
const CEILING: f64 = 0.998;

/// Bisection stops at this gap in effort: about one step of a walk.
const FINEST_GAP: f32 = 0.02;

/// Or at this share of the effort, if that is more.
const FINEST_SHARE: f32 = 0.02;

/// One measurement of a search.
#[derive(Clone, Copy)]
pub struct Point {
    pub effort: f32,
    pub recall: f64,
    pub qps: f64,
    pub plan: Plan,
}

/// Measures efforts, `default` among them, and reports the points in rising order of effort.
pub fn run(
    default: f32,
    mut measure: impl FnMut(f32) -> Result<Point>,
    mut report: impl FnMut(&Point) -> Result<()>,
) -> Result<()> {
    let mut rungs = [&LADDER[..], &[default]].concat();
    rungs.sort_by(f32::total_cmp);
    rungs.dedup();
    let (mut last_effort, mut last_recall) = (0.0, 0.0);
    for effort in rungs {
        if last_recall >= CEILING && effort != default {
            continue;
        }
        let rung = measure(effort)?;
        let mut points = vec![rung];
        for floor in FLOORS.into_iter().filter(|&floor| last_recall < floor) {
            bisect(floor, last_effort, &mut points, &mut measure)?;
        }
        points.iter().try_for_each(&mut report)?;
        // An exact search is the same at any effort.
        (last_effort, last_recall) = (effort, if rung.plan == Plan::Exact { 1.0 } else { rung.recall });
    }
    Ok(())
}

/// Adds to the sorted `points`, all above `start`, until one lies just past where recall reaches `floor`.
fn bisect(
    floor: f64,
    start: f32,
    points: &mut Vec<Point>,
    measure: &mut impl FnMut(f32) -> Result<Point>,
) -> Result<()> {
    while let Some(at) = points.iter().position(|point| point.recall >= floor) {
        let (low, high) = (points[..at].last().map_or(start, |point| point.effort), points[at].effort);
        if high - low <= FINEST_GAP.max(FINEST_SHARE * high) {
            break;
        }
        points.insert(at, measure(((low + high) * 500.0).round() / 1000.0)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sweeps an index whose recall is `1 - misses / effort²`.
    fn sweep(default: f32, misses: f64) -> Vec<Point> {
        let recall = |effort: f32| (1.0 - misses / f64::from(effort * effort)).max(0.0);
        let measure = |effort| Ok(Point { effort, recall: recall(effort), qps: 1.0, plan: Plan::Graph });
        let mut points = Vec::new();
        let keep = |point: &Point| {
            points.push(*point);
            Ok(())
        };
        run(default, measure, keep).unwrap();
        points
    }

    #[test]
    fn a_point_lands_just_above_each_floor() {
        for misses in [0.001, 0.013, 0.07, 3.0] {
            let points = sweep(1.0, misses);
            assert!(points.is_sorted_by(|a, b| a.effort < b.effort) && points.len() < 30);
            for floor in FLOORS {
                let least = (misses / (1.0 - floor)).sqrt() as f32;
                let found = points.iter().find(|point| point.recall >= floor).unwrap().effort;
                assert!(found <= (least + 0.021).max(least * 1.021), "{found} for {least}");
            }
        }
    }

    #[test]
    fn the_default_effort_is_measured_even_past_the_ceiling() {
        let efforts: Vec<f32> = sweep(3.3, 1e-6).iter().map(|point| point.effort).collect();
        assert_eq!(efforts[efforts.len() - 2..], [0.2, 3.3]);
    }
}
