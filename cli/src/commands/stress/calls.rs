//! The calls that the threads make, each with the answer that it got when made alone.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use warpwalk::{Index, Neighbors, Plan, SearchOptions, Vectors};

use super::args::Args;

/// A prime, so that each thread comes to every call, however many threads take turns.
const KINDS_OF_CALL: usize = 1021;

pub fn random_rows(rows: usize, dim: usize, seed: u64) -> Result<Vec<f32>> {
    let len = rows.saturating_mul(dim);
    let mut values = Vec::new();
    values.try_reserve_exact(len).with_context(|| format!("cannot hold {rows} rows of {dim} values"))?;
    let mut rng = Rng::with_seed(seed);
    values.resize_with(len, || rng.f32());
    Ok(values)
}

/// Each query's ids and distances.
pub type Hits = Vec<(Vec<u64>, Vec<f32>)>;

/// A search for a run of the index's own rows.
pub struct Call<'a> {
    pub first_row: usize,
    pub queries: Vectors<'a>,
    pub k: usize,
    serial: Neighbors,
}

pub struct Calls<'a> {
    pub rows: &'a [f32],
    pub all: Vec<Call<'a>>,
}

impl<'a> Calls<'a> {
    pub fn answered_serially(index: &Index, rows: &'a [f32], args: &Args) -> Result<Self> {
        let len = args.rows.get();
        let dim = args.dim.get();
        let mut rng = Rng::with_seed(!args.seed);
        let most = args.max_batch.get().min(len);
        let call = |number| {
            // Each range of batch sizes has its own kernels. The first four calls cover them all.
            let (batch, ks): (usize, &[usize]) = match number {
                0 | 35 => (rng.usize(most - most / 6..=most), &[1, 4]),
                _ if number % 128 == 1 => (rng.usize(601..=1000), &[1, 10, 20]),
                _ if number % 32 == 2 => (rng.usize(5..=200), &[1, 10, 100]),
                _ => (rng.usize(1..=4), &[1, 10, 10, 32, 100]),
            };
            let batch = batch.min(most);
            let k = ks[number % ks.len()];
            let first_row = rng.usize(..=len - batch);
            let queries = Vectors::new(&rows[first_row * dim..][..batch * dim], dim)?;
            Ok(Call { first_row, queries, k, serial: index.search(queries, &options(k))? })
        };
        let all: Vec<Call> = (0..KINDS_OF_CALL.min(args.searches.get())).map(call).collect::<Result<_>>()?;

        // Equal answers would show nothing if the serial ones were nonsense.
        let found: usize = all.iter().map(Call::rows_found).sum();
        let asked: usize = all.iter().map(|call| call.queries.len()).sum();
        ensure!(2 * found > asked, "serial searches for {asked} of the index's own rows found only {found}");
        Ok(Self { rows, all })
    }

    pub fn get(&self, number: usize) -> &Call<'a> {
        &self.all[number % self.all.len()]
    }
}

pub fn options(k: usize) -> SearchOptions {
    SearchOptions::new(k).plan(Plan::Graph)
}

impl Call<'_> {
    fn rows_found(&self) -> usize {
        let found = |&query: &usize| self.serial.ids(query).contains(&((self.first_row + query) as u64));
        (0..self.queries.len()).filter(found).count()
    }

    /// `hits` gives a query's ids and distances.
    pub fn check<'h>(&self, plan: Plan, hits: impl Fn(usize) -> (&'h [u64], &'h [f32])) -> Result<()> {
        let batch = self.queries.len();
        let k = self.k;
        ensure!(plan == Plan::Graph, "a batch of {batch} with k = {k} took the {plan} plan");
        for query in 0..batch {
            let got = hits(query);
            let serial = (self.serial.ids(query), self.serial.distances(query));
            ensure!(
                got == serial,
                "query {query} of a batch of {batch} with k = {k} got {got:?}, but {serial:?} when made alone"
            );
        }
        Ok(())
    }

    pub fn search(&self, index: &Index, options: &SearchOptions) -> Result<Hits> {
        let found = index.search(self.queries, options)?;
        Ok((0..self.queries.len())
            .map(|query| (found.ids(query).to_vec(), found.distances(query).to_vec()))
            .collect())
    }

    pub fn make(&self, index: &Index) -> Result<()> {
        let found = index.search(self.queries, &options(self.k))?;
        self.check(found.plan(), |query| (found.ids(query), found.distances(query)))
    }
}

#[cfg(test)]
mod tests {
    use warpwalk::{BuildOptions, Device};

    use super::*;

    #[test]
    fn another_answer_or_plan_is_caught() -> Result<()> {
        let build =
            |rows: &[f32]| Index::build(Vectors::new(rows, 1)?, &BuildOptions::default().device(Device::Cpu));
        let index = build(&[0.0, 1.0, 5.0])?;
        let queries = Vectors::new(&[0.0f32, 5.0], 1)?;
        let call = Call { first_row: 0, queries, k: 1, serial: index.search(queries, &options(1))? };
        call.make(&index)?;
        for (other, got) in [([0.0, 5.0, 1.0], "([1], [0.0])"), ([0.0, 1.0, 6.0], "([2], [1.0])")] {
            let message = call.make(&build(&other)?).unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("query 1 of a batch of 2 with k = 1 got {got}")),
                "{message}"
            );
        }
        let same = |query| (call.serial.ids(query), call.serial.distances(query));
        assert!(call.check(Plan::Exact, same).is_err());
        Ok(())
    }
}
