//! How a build's time and memory grow with its rows, and whether the last rows can be found.

use std::io::Write;

use anyhow::{Context, Result};
use rayon::prelude::*;
use warpwalk::{BuildOptions, SearchOptions, Vectors};

use super::args::Args;
use super::build;
use super::report::Report;

const DIM: usize = 128;

/// Like real embeddings, the rows fill far fewer dimensions than they have.
const INTRINSIC_DIM: usize = 16;

/// Rows that share one random stream, so that a row's values do not depend on the number of cores.
const BLOCK_ROWS: usize = 4096;

const SOUGHT: usize = 1000;

pub fn run(args: &Args, options: &BuildOptions, out: &mut dyn Write) -> Result<()> {
    let values = synthetic(args.scale.iter().max().map_or(0, |&rows| rows as usize))?;
    let rows = |first: usize, end: usize| Vectors::new(&values[first * DIM..end * DIM], DIM);
    for len in args.scale.iter().map(|&len| len as usize) {
        let built = build::timed(len, |count| rows(0, count), options)
            .with_context(|| format!("cannot index {len} synthetic rows"))?;
        let first = len.saturating_sub(SOUGHT);
        let answers = built.index.search(rows(first, len)?, &SearchOptions::new(args.k))?;
        let found =
            (first..len).filter(|&row| answers.ids(row - first).first() == Some(&(row as u64))).count();
        Report::new(out, args.json, "synthetic", built.index.info(), args.k).scale(
            &built,
            found,
            len - first,
        )?;
    }
    Ok(())
}

fn synthetic(rows: usize) -> Result<Vec<f32>> {
    let mut random = fastrand::Rng::with_seed(0);
    let axes: [[f32; DIM]; INTRINSIC_DIM] =
        std::array::from_fn(|_| std::array::from_fn(|_| random.f32() - 0.5));
    let mut values = bytemuck::allocation::try_zeroed_vec(rows * DIM)
        .ok()
        .with_context(|| format!("{rows} synthetic rows do not fit in memory"))?;
    values.par_chunks_mut(BLOCK_ROWS * DIM).enumerate().for_each(|(block, values)| {
        let mut random = fastrand::Rng::with_seed(1 + block as u64);
        for row in values.chunks_exact_mut(DIM) {
            for axis in &axes {
                let weight = random.f32() - 0.5;
                row.iter_mut().zip(axis).for_each(|(value, part)| *value += weight * part);
            }
        }
    });
    Ok(values)
}
