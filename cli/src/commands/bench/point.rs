//! One measurement of a search.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use warpwalk::{Plan, SearchOptions};

/// What an untuned index aims at.
pub const DEFAULT: Setting = Setting::Recall(0.95);

/// How hard a search tries.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Effort(f32),
    Recall(f64),
}

impl Setting {
    pub fn applied_to(self, options: SearchOptions) -> SearchOptions {
        match self {
            Self::Effort(effort) => options.effort(effort),
            Self::Recall(recall) => options.recall(recall),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Effort(effort) => write!(f, "effort {effort}"),
            Self::Recall(recall) => write!(f, "asked for {recall}"),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Point {
    pub setting: Setting,
    pub recall: f64,
    pub qps: f64,
    pub plan: Plan,
    /// The share of the queries that a scan answered.
    pub scanned: f64,
    /// Only where each call has one query.
    pub latency: Option<Latency>,
}

impl Point {
    /// Only for the points of a sweep, which are all at fixed efforts.
    pub fn effort(&self) -> f32 {
        let Setting::Effort(effort) = self.setting else { unreachable!("a sweep asks for no recall") };
        effort
    }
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
