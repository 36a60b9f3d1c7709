//! HDF5, such as the files of ann-benchmarks.

mod datatype;

use std::path::Path;

use anyhow::{Context, Result, bail};
use hdf5_reader::group::Group;
use hdf5_reader::{Dataset, Datatype, Hdf5File};
use warpwalk::Metric;

use self::datatype::Number;
use super::arrays::{self, Outline};
use super::batches::Batches;
use super::choice::Choice;
use super::matrix::Rows;
use super::packed::{Array, Source};

/// Links may lead a group back to itself.
const MAX_GROUPS: usize = 1000;

pub fn read(path: &Path, choice: &Choice) -> Result<Rows<Batches>> {
    let (names, datasets) = datasets(root(path)?)?;
    let is_benchmark = ["train", "test"].iter().all(|wanted| names.iter().any(|name| name == wanted));
    let usual = is_benchmark.then_some(if choice.queries { "test" } else { "train" });
    let choice =
        Choice { column: choice.column.map(|name| name.trim_start_matches('/')).or(usual), ..*choice };
    let outlines = Vec::from_iter(datasets.iter().map(outline));
    arrays::read(&names, &outlines, &choice, |at| open(&datasets[at]))
}

pub fn neighbors(path: &Path) -> Result<Array> {
    open(&root(path)?.dataset("neighbors")?)
}

pub fn metric(path: &Path) -> Result<Option<Metric>> {
    let attributes = root(path)?.attributes()?;
    let Some(stated) = attributes.iter().find(|it| it.name == "distance") else { return Ok(None) };
    match stated.read_string()?.to_lowercase().as_str() {
        "euclidean" => Ok(Some(Metric::SquaredL2)),
        "angular" | "cosine" => Ok(Some(Metric::Cosine)),
        "dot" | "ip" => Ok(Some(Metric::InnerProduct)),
        "hamming" => Ok(Some(Metric::Hamming)),
        other => {
            bail!("its distance is {other:?}, but warpwalk measures euclidean, angular, dot and hamming")
        }
    }
}

fn root(path: &Path) -> Result<Group> {
    Hdf5File::open(path).and_then(|file| file.root_group()).context("it is not a whole HDF5 file")
}

/// Every dataset under `root`, and their paths.
fn datasets(root: Group) -> Result<(Vec<String>, Vec<Dataset>)> {
    let mut waiting = vec![(String::new(), root)];
    let mut found = (Vec::new(), Vec::new());
    for _ in 0..=MAX_GROUPS {
        let Some((path, group)) = waiting.pop() else { return Ok(found) };
        let (groups, datasets) = group.members()?;
        found.extend(datasets.into_iter().map(|dataset| (format!("{path}{}", dataset.name()), dataset)));
        waiting.extend(groups.into_iter().map(|group| (format!("{path}{}/", group.name()), group)));
    }
    bail!("it has more than {MAX_GROUPS} groups")
}

fn outline(dataset: &Dataset) -> Option<Outline> {
    let is_integer = match dataset.dtype() {
        Datatype::FixedPoint { .. } => true,
        Datatype::FloatingPoint { .. } => false,
        _ => return None,
    };
    Some(Outline { shape: dataset.shape().to_vec(), is_integer })
}

fn open(dataset: &Dataset) -> Result<Array> {
    let number = Number::of(dataset)?;
    let mut bytes = dataset.read_raw_bytes()?;
    number.remove_padding(&mut bytes);
    let array = Array::new(Source::Memory(bytes), 0, dataset.shape(), number.scalar)?;
    Ok(Array { big_endian: number.big_endian, ..array })
}
