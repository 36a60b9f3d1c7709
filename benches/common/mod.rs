//! An index of seeded rows on the default device, and queries for it.

use warpwalk::{Backend, BuildOptions, Device, Index, Metric, Vectors};

pub const DIM: usize = 128;
pub const K: usize = 10;
pub const QUERIES: usize = 10_000;

/// Like real embeddings, the rows fill far fewer dimensions than they have.
const INTRINSIC_DIM: usize = 16;

pub struct Fixture {
    pub index: Index,
    queries: Vec<f32>,
}

impl Fixture {
    pub fn new() -> Self {
        // A GPU needs a million rows to outgrow its cache. A CPU would take minutes to index them.
        let rows = if warpwalk::gpu::Stream::new(Device::Auto).is_ok() { 1_000_000 } else { 50_000 };
        let mut values = synthetic(rows + QUERIES);
        let queries = values.split_off(rows * DIM);
        let options = BuildOptions::new(Metric::SquaredL2);
        Self { index: Index::build(Vectors::new(&values, DIM).unwrap(), &options).unwrap(), queries }
    }

    /// Names the back end, so that criterion never compares a CPU's run with a GPU's.
    pub fn name(&self, bench: &str) -> String {
        let info = self.index.info();
        let backend = if info.backend == Backend::Cpu { "cpu" } else { "cuda" };
        format!("{bench}/{backend}/{}x{DIM}", info.len)
    }

    /// Endless batches that differ, since a repeated one would find its rows in the cache.
    pub fn batches(&self, size: usize) -> impl Iterator<Item = Vectors<'_>> {
        self.queries.chunks_exact(size * DIM).map(|values| Vectors::new(values, DIM).unwrap()).cycle()
    }
}

fn synthetic(rows: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut centred = || random.f32() - 0.5;
    let axes: [[f32; DIM]; INTRINSIC_DIM] = std::array::from_fn(|_| std::array::from_fn(|_| centred()));
    let mut values = vec![0.0; rows * DIM];
    for row in values.chunks_mut(DIM) {
        for axis in &axes {
            let weight = centred();
            row.iter_mut().zip(axis).for_each(|(value, part)| *value += weight * part);
        }
    }
    values
}
