//! A service in small: asynchronous callers with predicates, beside a writer that replaces every row, over and over.
//!
//! The live rows are a window of ids that moves on. A row's values and attributes follow from its id, so a hit from a
//! slot that changed under its search has the wrong distance, or fails the predicate.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures_lite::future::block_on;
use warpwalk::{Attributes, BuildOptions, Filter, Index, Neighbors, SearchOptions, Vectors, col};

use super::args::Args;

const TENANTS: u64 = 50;
const K: usize = 10;

/// The most calls that one thread has in flight.
const IN_FLIGHT: usize = 32;

#[derive(serde::Serialize)]
pub struct Outcome {
    pub calls: u64,
    pub writes: u64,
    /// How many times over the rows were replaced.
    pub turnovers: f64,
    /// The most slots for each row, at any time.
    pub most_slots: f64,
}

struct Service {
    index: Index,
    rows: u64,
    dim: usize,
    /// Every id below the first is removed, and every id from there up to the second was added.
    window: [AtomicU64; 2],
    is_over: AtomicBool,
}

/// What a call may return.
#[derive(Clone, Copy)]
enum Rule {
    Any,
    Tenant(u64),
    /// From this id on, and even.
    Recent(u64),
    AllBut(u64),
}

impl Rule {
    fn filter(self) -> Option<Filter> {
        match self {
            Self::Any => None,
            Self::Tenant(tenant) => Some(col("tenant").eq(tenant.to_string())),
            Self::Recent(first) => Some(col("time").ge(first as i64) & col("tags").contains("even")),
            Self::AllBut(id) => Some(Filter::deny([id])),
        }
    }

    fn allows(self, id: u64) -> bool {
        match self {
            Self::Any => true,
            Self::Tenant(tenant) => id % TENANTS == tenant,
            Self::Recent(first) => id >= first && id.is_multiple_of(2),
            Self::AllBut(other) => id != other,
        }
    }
}

fn values(ids: Range<u64>, dim: usize) -> Vec<f32> {
    ids.map(Rng::with_seed).flat_map(|mut random| (0..dim).map(move |_| random.f32())).collect()
}

fn attributes(ids: Range<u64>) -> Attributes {
    Attributes::new()
        .integers("time", ids.clone().map(|id| id as i64))
        .strings("tenant", ids.clone().map(|id| (id % TENANTS).to_string()))
        .tags("tags", ids.map(|id| id.is_multiple_of(2).then_some("even")))
}

pub fn run(args: &Args, options: &BuildOptions, duration: Duration) -> Result<Outcome> {
    let (rows, dim) = (args.rows.get() as u64, args.dim.get());
    let index = Index::build_with_attributes(
        None,
        Vectors::new(&values(0..rows, dim), dim)?,
        &attributes(0..rows),
        options,
    )?;
    let service = &Service { index, rows, dim, window: [0.into(), rows.into()], is_over: false.into() };
    let until_a_failure =
        |outcome: Result<u64>| outcome.inspect_err(|_| service.is_over.store(true, Ordering::Relaxed));
    let outcome = std::thread::scope(|scope| {
        let caller = |seed| scope.spawn(move || until_a_failure(service.call(Rng::with_seed(seed))));
        let callers = Vec::from_iter((args.seed..).take(args.threads.get()).map(caller));
        let written = service.write(duration, Rng::with_seed(!args.seed));
        service.is_over.store(true, Ordering::Relaxed);
        let calls = callers
            .into_iter()
            .map(|caller| caller.join().expect("a search never panics"))
            .sum::<Result<u64>>();
        anyhow::Ok(Outcome { calls: calls?, ..written? })
    })?;
    service.index.verify()?;
    Ok(outcome)
}

impl Service {
    fn write(&self, duration: Duration, mut random: Rng) -> Result<Outcome> {
        let started = Instant::now();
        let mut outcome = Outcome { calls: 0, writes: 0, turnovers: 0.0, most_slots: 1.0 };
        let mut first = 0;
        while started.elapsed() < duration && !self.is_over.load(Ordering::Relaxed) {
            let count = [1, 1, 10, self.rows / 50][random.usize(..4)].clamp(1, self.rows);
            let new = first + self.rows..first + self.rows + count;
            let rows = values(new.clone(), self.dim);
            self.index.add_with_attributes(
                &Vec::from_iter(new.clone()),
                Vectors::new(&rows, self.dim)?,
                &attributes(new.clone()),
            )?;
            self.window[1].store(new.end, Ordering::Release);
            let removed = self.index.remove(&Vec::from_iter(first..first + count))?;
            ensure!(
                removed as u64 == count,
                "a removal of {count} rows from id {first} on removed {removed}"
            );
            first += count;
            self.window[0].store(first, Ordering::Release);
            let slots = 1.0 + self.index.info().removed as f64 / self.rows as f64;
            outcome =
                Outcome { writes: outcome.writes + 2, most_slots: outcome.most_slots.max(slots), ..outcome };
        }
        Ok(Outcome { turnovers: first as f64 / self.rows as f64, ..outcome })
    }

    /// Gives the number of calls that were checked. Others are dropped at any moment.
    fn call(&self, mut random: Rng) -> Result<u64> {
        let kept = [Rule::Any, Rule::Tenant(random.u64(..TENANTS))].map(|rule| (rule, rule.filter()));
        let mut in_flight = VecDeque::new();
        let mut checked = 0;
        while !self.is_over.load(Ordering::Relaxed) {
            let [first, end] = self.window.each_ref().map(|bound| bound.load(Ordering::Acquire));
            let id = random.u64(first..end);
            let new = |rule: Rule| (rule, rule.filter());
            let (rule, filter) = match random.u8(..8) {
                0 => new(Rule::Recent(id)),
                1 => new(Rule::AllBut(id)),
                other => kept[usize::from(other == 2)].clone(),
            };
            let options = filter.iter().fold(SearchOptions::new(K), SearchOptions::filter);
            let query = values(id..id + 1, self.dim);
            let queries = Vectors::new(&query, self.dim)?;
            if random.u8(..16) == 0 {
                self.check(&self.index.search(queries, &options)?, &query, rule, first)?;
                checked += 1;
                continue;
            }
            in_flight.push_back((self.index.search_async(queries, &options), query, rule, first));
            if random.u8(..16) == 0 {
                in_flight.remove(random.usize(..in_flight.len()));
            }
            if in_flight.len() >= IN_FLIGHT.min(1 + checked as usize)
                && let Some((future, query, rule, first)) = in_flight.pop_front()
            {
                self.check(&block_on(future)?, &query, rule, first)?;
                checked += 1;
            }
        }
        Ok(checked)
    }

    /// The ids below `first` were removed before the call began.
    fn check(&self, found: &Neighbors, query: &[f32], rule: Rule, first: u64) -> Result<()> {
        let (ids, distances) = (found.ids(0), found.distances(0));
        let least = match rule {
            Rule::Any | Rule::AllBut(_) => self.rows - 1,
            Rule::Tenant(_) => self.rows / TENANTS,
            Rule::Recent(_) => 0,
        };
        ensure!(
            ids.len() >= K.min(least as usize) && distances.is_sorted(),
            "a query got {ids:?} at {distances:?}"
        );
        for (at, (&id, &distance)) in ids.iter().zip(distances).enumerate() {
            ensure!(id >= first, "id {id} was returned after its removal");
            ensure!(
                rule.allows(id) && !ids[..at].contains(&id),
                "{ids:?} has id {id} twice, or against its filter"
            );
            let real: f32 =
                values(id..id + 1, self.dim).iter().zip(query).map(|(a, b)| (a - b).powi(2)).sum();
            ensure!(
                (distance - real).abs() <= 1e-4 * real,
                "id {id} is at {real}, but was reported at {distance}"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use warpwalk::Device;

    use super::*;

    #[test]
    fn a_removed_forbidden_or_changed_row_is_caught() -> Result<()> {
        let build =
            |rows: &[f32]| Index::build(Vectors::new(rows, 2)?, &BuildOptions::default().device(Device::Cpu));
        let service = Service {
            index: build(&values(0..3, 2))?,
            rows: 3,
            dim: 2,
            window: Default::default(),
            is_over: false.into(),
        };
        let query = values(0..1, 2);
        let search = |index: &Index| index.search(Vectors::new(&query, 2)?, &SearchOptions::new(K));
        let found = search(&service.index)?;
        service.check(&found, &query, Rule::Any, 0)?;
        assert!(service.check(&found, &query, Rule::Any, 1).is_err());
        assert!(service.check(&found, &query, Rule::AllBut(2), 0).is_err());
        assert!(service.check(&search(&build(&values(1..4, 2))?)?, &query, Rule::Any, 0).is_err());
        Ok(())
    }
}
