//! One measurement of a search.

use std::time::Duration;

use serde::Serialize;
use warpwalk::Plan;

#[derive(Clone, Copy)]
pub struct Point {
    pub effort: f32,
    pub recall: f64,
    pub qps: f64,
    pub plan: Plan,
    /// Only where each call has one query.
    pub latency: Option<Latency>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Latency {
    pub p50_us: f64,
    pub p90_us: f64,
    pub p99_us: f64,
}

impl Latency {
    pub fn of(mut times: Vec<Duration>) -> Option<Self> {
        times.sort_unstable();
        let at = |percent: usize| Some(times.get(times.len() * percent / 100)?.as_nanos() as f64 / 1e3);
        Some(Self { p50_us: at(50)?, p90_us: at(90)?, p99_us: at(99)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_come_from_the_sorted_times() {
        let latency = Latency::of((0..200).rev().map(Duration::from_micros).collect()).unwrap();
        assert_eq!((latency.p50_us, latency.p90_us, latency.p99_us), (100.0, 180.0, 198.0));
        assert!(Latency::of(Vec::new()).is_none());
    }
}
