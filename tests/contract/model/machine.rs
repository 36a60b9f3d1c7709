//! An index beside a plain model of it. The property tests and the fuzzer both drive it.

#[path = "labels.rs"]
mod labels;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tempfile::TempDir;
use warpwalk::{
    Attributes, BuildOptions, Device, ElementType, ErrorKind, Index, LoadOptions, Metric, Plan,
    SearchOptions, Vectors, f16,
};

use self::labels::{Labels, Rule};

/// Gives a number below the one that it is given, which is at most 256.
pub type Choose<'a> = &'a mut dyn FnMut(usize) -> usize;

type Write = fn(&Index, &[u64], Vectors<'_>, &Attributes) -> warpwalk::Result<()>;

/// Few enough that operations often name the same rows.
const IDS: u64 = 400;

const BATCHES: [usize; 8] = [0, 1, 1, 2, 5, 12, 60, IDS as usize];

pub struct Machine {
    index: Index,
    model: BTreeMap<u64, (Vec<f32>, Labels)>,
    placement: LoadOptions,
    /// Kept across writes.
    filters: Vec<Rule>,
    /// Holds the file that changes are saved to.
    folder: TempDir,
    /// The right hits of all walks so far, and how many there were to find.
    walked: (usize, usize),
}

impl Machine {
    /// `kind` picks the metric and the element type.
    pub fn new(device: Device, kind: usize, choose: Choose<'_>) -> Self {
        let metric = [Metric::SquaredL2, Metric::Cosine, Metric::InnerProduct][kind % 3];
        let dim = [1, 2, 3, 8, 33][choose(5)];
        let mut random = Rng::with_seed(choose(256) as u64);
        let ids = some_ids(choose(256), &mut random);
        let values = some_rows(ids.len(), dim, &mut random);
        let options = BuildOptions::new(metric).device(device);
        let labels = Vec::from_iter(ids.iter().map(|_| Labels::draw(&mut random)));
        let attributes = Labels::attributes(&labels, Labels::ALL);
        let build = |rows: warpwalk::Result<Vectors<'_>>| {
            Index::build_with_attributes(Some(&ids), rows?, &attributes, &options)
        };
        let index = match kind % 4 {
            0 => build(Vectors::new(&values, dim)),
            1 => build(Vectors::new(&values.iter().map(|&x| f16::from_f32(x)).collect::<Vec<_>>(), dim)),
            2 => build(Vectors::new(&values.iter().map(|&x| x as i8).collect::<Vec<_>>(), dim)),
            _ => build(Vectors::new(&values.iter().map(|&x| x as u8).collect::<Vec<_>>(), dim)),
        };
        let model = ids.iter().copied().zip(values.chunks(dim).map(<[f32]>::to_vec).zip(labels)).collect();
        let mut filters = Vec::from_iter([0, 3, 40, 200, 390, 400].into_iter().flat_map(|count| {
            let named = BTreeSet::from_iter(some_ids(count, &mut random));
            [Rule::deny(named.clone()), Rule::allow(named)]
        }));
        (0..12).for_each(|_| filters.push(Rule::draw(&filters, &mut random)));
        let placement = LoadOptions::new().device(device);
        let folder = tempfile::tempdir().unwrap();
        Self { index: index.unwrap(), model, placement, filters, folder, walked: (0, 0) }
    }

    pub fn step(&mut self, choose: Choose<'_>) {
        let mut random = Rng::with_seed(choose(256) as u64);
        let mut ids = some_ids(BATCHES[choose(BATCHES.len())], &mut random);
        match choose(20) {
            0..3 => {
                ids.retain(|id| !self.model.contains_key(id));
                self.put(Index::add_with_attributes, &ids, &mut random);
            }
            3..5 => self.put(Index::upsert_with_attributes, &ids, &mut random),
            5..7 => {
                ids.extend(ids.first().copied());
                let present = ids.iter().filter_map(|id| self.model.remove(id)).count();
                assert_eq!(self.index.remove(&ids).unwrap(), present);
            }
            7 => self.fail(ids, choose(6), &mut random),
            8 => {
                self.index.compact().unwrap();
                assert_eq!(self.index.info().removed, 0);
            }
            9 => {
                let info = self.index.info();
                let file = self.index.to_bytes().unwrap();
                self.placement = self.placement.clone().keep_host_copy(choose(2) == 0);
                self.index = Index::from_bytes(&file, &self.placement).unwrap();
                assert_eq!(self.index.info(), info);
                assert_same_file(&self.index.to_bytes().unwrap(), &file);
                self.folder = tempfile::tempdir().unwrap();
            }
            10 => self.check_rows(&self.index),
            11 => self.churn(&mut random),
            12 | 13 => {
                let path = self.folder.path().join("index");
                self.index.save_changes(&path).unwrap();
                let loaded =
                    Index::load(&path, &self.placement.clone().rows_on_disk(choose(4) == 0)).unwrap();
                assert_eq!(loaded.info(), self.index.info());
                self.check_rows(&loaded);
                if choose(3) == 0 {
                    self.index = loaded;
                }
            }
            _ => self.search(choose, &mut random),
        }
        assert_eq!(self.index.info().len, self.model.len());
    }

    /// Checks the whole index, and gives the tally of its walks.
    pub fn finish(self) -> (usize, usize) {
        self.check_rows(&self.index);
        self.walked
    }

    fn check_rows(&self, index: &Index) {
        index.verify().unwrap();
        assert!(index.ids().unwrap().iter().eq(self.model.keys()));
        let all: Vec<u64> = (0..IDS).map(id).collect();
        let expected =
            all.iter().map(|id| self.model.get(id).map(|(row, labels)| (row.clone(), labels.values())));
        let rows = index.get_with_attributes(&all).unwrap().into_iter();
        assert_eq!(
            Vec::from_iter(rows.map(|row| row.map(|row| (row.vector, row.attributes)))),
            Vec::from_iter(expected)
        );
    }

    /// Small writes, enough for upkeep to vacate slots, and for later ones to take them.
    fn churn(&mut self, random: &mut Rng) {
        for _ in 0..12 {
            let ids = some_ids(self.model.len() / 10, random);
            self.put(Index::upsert_with_attributes, &ids, random);
        }
    }

    fn put(&mut self, write: Write, ids: &[u64], random: &mut Rng) {
        let dim = self.index.info().dim;
        let values = some_rows(ids.len(), dim, random);
        let has_new_rows = ids.iter().any(|id| !self.model.contains_key(id));
        let given = if has_new_rows { Labels::ALL } else { [(); 4].map(|()| random.bool()) };
        let drawn = |id| Labels::draw(random).over(self.model.get(id).map(|row| row.1), given);
        let labels = Vec::from_iter(ids.iter().map(drawn));
        write(&self.index, ids, Vectors::new(&values, dim).unwrap(), &Labels::attributes(&labels, given))
            .unwrap();
        self.model.extend(ids.iter().copied().zip(values.chunks(dim).map(<[f32]>::to_vec).zip(labels)));
    }

    /// A write whose last row is wrong must change nothing.
    fn fail(&self, mut ids: Vec<u64>, fault: usize, random: &mut Rng) {
        let info = self.index.info();
        let before = self.index.to_bytes().unwrap();
        ids.push(id(IDS));
        let mut values = some_rows(ids.len() + 1, info.dim, random);
        let mut write: Write = Index::upsert_with_attributes;
        let mut given = Labels::ALL;
        match (fault, self.model.keys().next()) {
            (0, Some(&present)) => {
                ids.retain(|id| !self.model.contains_key(id));
                ids.push(present);
                values.truncate(ids.len() * info.dim);
                write = Index::add_with_attributes;
            }
            (1, _) => ids.push(ids[0]),
            (2 | 3, _) => {
                ids.push(id(IDS + 1));
                let misfit = if info.element == ElementType::F32 { 1e17 } else { 1e6 };
                *values.last_mut().unwrap() = if fault == 2 { f32::NAN } else { misfit };
            }
            (4, _) => {
                ids.push(id(IDS + 1));
                given[random.usize(..4)] = false;
            }
            // One row too many.
            _ => {}
        }
        let attributes = Labels::attributes(&Vec::from_iter(ids.iter().map(|_| Labels::draw(random))), given);
        let error =
            write(&self.index, &ids, Vectors::new(&values, info.dim).unwrap(), &attributes).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
        assert!(self.index.to_bytes().unwrap() == before, "{error}, yet the index changed");
    }

    fn search(&mut self, choose: Choose<'_>, random: &mut Rng) {
        let info = self.index.info();
        let k = [1, 5, 10, 10, 70, 500][choose(6)];
        let count = 1 + choose(4);
        let values = some_rows(count, info.dim, random);
        let queries = Vectors::new(&values, info.dim).unwrap();
        let mut options = SearchOptions::new(k);
        if let Some(plan) = [None, Some(Plan::Exact), Some(Plan::Graph), Some(Plan::Graph)][choose(4)] {
            options = options.plan(plan);
        }
        let new = Rule::draw(&self.filters, random);
        let mut filter = || self.filters.get(choose(self.filters.len() + 4)).unwrap_or(&new);
        let mut each: Vec<_> = (0..count).map(|_| filter()).collect();
        match choose(3) {
            0 => each.clear(),
            1 => (options, each) = (options.filter(&each[0].filter), vec![each[0]; count]),
            _ => {
                options = options.filter_each(&each.iter().map(|own| own.filter.clone()).collect::<Vec<_>>())
            }
        }
        let found = self.index.search(queries, &options).unwrap();

        for (at, query) in values.chunks(info.dim).enumerate() {
            let allowed = self
                .model
                .iter()
                .filter(|&(&id, row)| each.get(at).is_none_or(|own| (own.allows)(id, row.1)));
            let mut truth: BTreeMap<u64, f32> =
                allowed.map(|(&id, (row, _))| (id, distance(info.metric, query, row))).collect();
            let mut best: Vec<f32> = truth.values().copied().collect();
            best.sort_by(f32::total_cmp);
            best.truncate(k);
            let ids = found.ids(at);
            let distances = found.distances(at);
            assert!(ids.len() == best.len() && distances.is_sorted(), "{distances:?} for {options:?}");
            for (id, &given) in ids.iter().zip(distances) {
                let real = truth.remove(id).expect("a hit is removed, repeated or not allowed");
                assert!((given - real).abs() <= SLACK, "id {id} is at {real}, not at {given}");
            }
            if found.plan() == Plan::Exact {
                let same = distances.iter().zip(&best).all(|(given, best)| (given - best).abs() <= SLACK);
                assert!(same, "{distances:?}, not {best:?}, for {options:?}");
            } else {
                let right = distances.iter().filter(|&&given| given <= best[best.len() - 1] + SLACK).count();
                self.walked = (self.walked.0 + right, self.walked.1 + best.len());
            }
        }
    }
}

/// For cosines. The other distances are whole numbers that an `f32` holds exactly.
const SLACK: f32 = 1e-6;

/// Ids from both ends of `u64`.
fn id(number: u64) -> u64 {
    if number.is_multiple_of(2) { number / 2 } else { u64::MAX - number / 2 }
}

fn some_ids(count: usize, random: &mut Rng) -> Vec<u64> {
    let mut ids: Vec<u64> = (0..IDS).map(id).collect();
    random.shuffle(&mut ids);
    ids.truncate(count);
    ids
}

/// Whole numbers that fit every element type. Narrow ranges give ties, copies and zero rows.
fn some_rows(count: usize, dim: usize, random: &mut Rng) -> Vec<f32> {
    let end = [2, 16, 128, 128][random.usize(..4)];
    (0..count * dim).map(|_| random.u8(..end).into()).collect()
}

fn distance(metric: Metric, a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    let own = dot(a, a);
    let shared = dot(a, b);
    let other = dot(b, b);
    let distance = match metric {
        Metric::SquaredL2 => own + other - 2.0 * shared,
        Metric::Cosine if own * other == 0.0 => 1.0,
        Metric::Cosine => 1.0 - shared / (own * other).sqrt(),
        _ => -shared,
    };
    distance as f32
}

/// Byte for byte, but that a load drops the edges to vacant slots, which removed rows may still have.
fn assert_same_file(again: &[u8], file: &[u8]) {
    // Each row of the table has a section's tag, length and checksum.
    let [new, old] = [again, file].map(|file| file[64..].chunks(20).take(file[12].into()));
    if old.clone().any(|row| row.starts_with(b"FREE")) {
        let is_kept = |row: &&[u8]| !row.starts_with(b"EDGE");
        assert!(again.len() == file.len() && new.filter(is_kept).eq(old.filter(is_kept)));
    } else {
        assert!(again == file);
    }
}
