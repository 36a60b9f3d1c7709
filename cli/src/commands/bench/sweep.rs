//! Chooses the efforts to measure: a ladder, with extra points where recall crosses a floor.

use anyhow::Result;
use warpwalk::Plan;

use super::point::Point;

const LADDER: [f32; 15] = [0.2, 0.3, 0.45, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6, 8.0, 11.0, 16.0, 22.0, 32.0];

/// The recalls at which libraries are compared.
pub const FLOORS: [f64; 2] = [0.95, 0.99];

/// Past this recall, more effort shows nothing new.
const CEILING: f64 = 0.998;

/// Bisection stops at this gap in effort: about one step of a walk.
const FINEST_GAP: f32 = 0.02;

/// Or at this share of the effort, if that is more.
const FINEST_SHARE: f32 = 0.02;

/// Measures efforts, and reports the points in rising order of effort.
pub fn run(
    mut measure: impl FnMut(f32) -> Result<Point>,
    mut report: impl FnMut(&Point) -> Result<()>,
) -> Result<()> {
    let mut last_effort = 0.0;
    let mut last_recall = 0.0;
    for effort in LADDER {
        if last_recall >= CEILING {
            break;
        }
        let rung = measure(effort)?;
        let mut points = vec![rung];
        for floor in FLOORS.into_iter().filter(|&floor| last_recall < floor) {
            bisect(floor, last_effort, &mut points, &mut measure)?;
        }
        points.iter().try_for_each(&mut report)?;
        // An exact search is the same at any effort.
        last_effort = effort;
        last_recall = if rung.plan == Plan::Exact { 1.0 } else { rung.recall };
    }
    Ok(())
}

/// The least effort that reaches `floor`, or the top of the ladder if none does. It is quick to confirm
/// a good `guess`, and takes ever longer strides away from a bad one.
pub fn least(floor: f64, guess: f32, measure: &mut impl FnMut(f32) -> Result<Point>) -> Result<f32> {
    let top = LADDER[LADDER.len() - 1];
    let mut points = vec![measure(guess)?];
    let mut stride = FINEST_GAP.max(FINEST_SHARE * guess);
    loop {
        let low = points[0];
        let high = points[points.len() - 1];
        if high.recall < floor && high.effort() < top {
            points.push(measure(rounded(high.effort() + stride).min(top))?);
        } else if low.recall >= floor && low.effort() > 2.0 * FINEST_GAP {
            points.insert(0, measure(rounded((low.effort() - stride).max(low.effort() / 2.0)))?);
        } else {
            break;
        }
        stride *= 3.0;
    }
    bisect(floor, 0.0, &mut points, measure)?;
    Ok(points.iter().find(|point| point.recall >= floor).map_or(top, Point::effort))
}

pub fn rounded(effort: f32) -> f32 {
    (effort * 1000.0).round() / 1000.0
}

/// Adds to the sorted `points`, all above `start`, until one lies just past where recall reaches `floor`.
fn bisect(
    floor: f64,
    start: f32,
    points: &mut Vec<Point>,
    measure: &mut impl FnMut(f32) -> Result<Point>,
) -> Result<()> {
    while let Some(at) = points.iter().position(|point| point.recall >= floor) {
        let low = points[..at].last().map_or(start, Point::effort);
        let high = points[at].effort();
        if high - low <= FINEST_GAP.max(FINEST_SHARE * high) {
            break;
        }
        points.insert(at, measure(rounded((low + high) / 2.0))?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::point::Setting::Effort;
    use super::*;

    /// An index whose recall is `1 - misses / effort²`.
    fn index(misses: f64) -> impl FnMut(f32) -> Result<Point> {
        move |effort| {
            let recall = (1.0 - misses / f64::from(effort * effort)).max(0.0);
            Ok(Point {
                setting: Effort(effort),
                recall,
                qps: 1.0,
                plan: Plan::Graph,
                scanned: 0.0,
                latency: None,
            })
        }
    }

    fn sweep(misses: f64) -> Vec<Point> {
        let mut points = Vec::new();
        let keep = |point: &Point| {
            points.push(*point);
            Ok(())
        };
        run(index(misses), keep).unwrap();
        points
    }

    #[test]
    fn a_point_lands_just_above_each_floor() {
        for misses in [0.001, 0.013, 0.07, 3.0] {
            let points = sweep(misses);
            assert!(points.is_sorted_by(|a, b| a.effort() < b.effort()) && points.len() < 30);
            for floor in FLOORS {
                let least = (misses / (1.0 - floor)).sqrt() as f32;
                let found = points.iter().find(|point| point.recall >= floor).unwrap().effort();
                assert!(found <= (least + 0.021).max(least * 1.021), "{found} for {least}");
            }
        }
    }

    #[test]
    fn any_guess_leads_to_the_least_effort() {
        for (misses, guess) in [0.001, 0.07, 3.0].into_iter().flat_map(|m| [0.05, 1.0, 30.0].map(|g| (m, g)))
        {
            let exact = (misses / 0.05_f64).sqrt() as f32;
            let found = least(0.95, guess, &mut index(misses)).unwrap();
            assert!((exact..=(exact + 0.021).max(exact * 1.021)).contains(&found), "{found} for {exact}");
        }
        assert_eq!(least(0.95, 1.0, &mut index(1e9)).unwrap(), 32.0);
    }
}
