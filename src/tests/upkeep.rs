//! Writes on the CPU, with what only the inside can show: pinned snapshots, and a graph that no build would make.

use super::rig::{SETTINGS, contents};
use crate::graph::Slots;
use crate::index::{Index, Target};
use crate::types::{BuildOptions, Device, LoadOptions, Metric, Vectors};

fn uniform(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() - 0.5).collect()
}

#[test]
fn writes_depend_on_neither_threads_nor_which_snapshots_are_kept() {
    // Fresh rows, then copies of built and of fresh ones, then far blobs.
    let mut rows = uniform(1300 * 16, 1);
    rows.extend(rows[990 * 16..1010 * 16].repeat(10));
    rows.extend(
        uniform(600 * 16, 2)
            .iter()
            .zip(uniform(20 * 16, 3).iter().cycle())
            .map(|(x, centre)| x + 100.0 * centre),
    );
    let all = Vectors::new(&rows, 16).unwrap();
    for metric in [Metric::SquaredL2, Metric::Cosine, Metric::InnerProduct] {
        let written = |threads: usize, kept_for: usize| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let index = pool
                .install(|| Index::build(all.slice(0..1000), &BuildOptions::new(metric).device(Device::Cpu)));
            let index = index.unwrap();
            let bytes_of =
                |slots: &dyn Slots| crate::format::to_bytes(&index.settings(&index.pin()), slots).unwrap();
            let mut kept = Vec::new();
            let ends = [1000, 1001, 1002, 1010, 1200, 1201, 1310, 1400, 1600, 1601, 1800, 1900, 2000, 2100];
            for range in ends.windows(2).map(|ends| ends[0]..ends[1]) {
                kept.insert(0, (index.pin(), index.to_bytes().unwrap()));
                kept.truncate(kept_for);
                index
                    .upsert(&Vec::from_iter(range.clone().map(|row| row as u64 % 1100)), all.slice(range))
                    .unwrap();
                index.verify().unwrap();
                assert!(kept.iter().all(|(old, before)| bytes_of(old.store.slots()) == *before));
            }
            assert!(index.pin().catalog().len() < 1800, "no slot was used again");
            index.to_bytes().unwrap()
        };
        let first = written(1, 0);
        assert!(first == written(3, 1) && first == written(2, 9), "under {metric}");
    }
}

#[test]
fn upkeep_mends_a_graph_without_paths() {
    let index =
        Index::place(Target::Cpu, &contents(&uniform(300 * 8, 1), 8), SETTINGS, &LoadOptions::new()).unwrap();
    index.verify().unwrap_err();
    index.remove(&Vec::from_iter(0..60)).and_then(|_| index.verify()).unwrap();
}
