//! HDF5, such as the files of ann-benchmarks.

use std::path::Path;

use anyhow::{Context, Result, bail};
use hdf5_reader::group::Group;
use hdf5_reader::{ByteOrder, Dataset, Datatype, Hdf5File};
use warpwalk::Metric;

use super::arrays;
use super::choice::Choice;
use super::matrix::Rows;
use super::packed::{Array, Scalar, Source};

/// Links may lead a group back to itself.
const MAX_GROUPS: usize = 1000;

pub fn read(path: &Path, choice: &Choice) -> Result<Rows> {
    let (names, datasets) = datasets(root(path)?)?;
    let is_benchmark = ["train", "test"].iter().all(|wanted| names.iter().any(|name| name == wanted));
    let usual = is_benchmark.then_some(if choice.queries { "test" } else { "train" });
    let choice =
        Choice { column: choice.column.map(|name| name.trim_start_matches('/')).or(usual), ..*choice };
    let ranks: Vec<_> = datasets.iter().map(|it| scalar(it).map(|_| it.ndim())).collect();
    arrays::read(&names, &ranks, &choice, |at| open(&datasets[at]))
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
        other => bail!("its distance is {other:?}, but warpwalk measures euclidean, angular and dot"),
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

fn open(dataset: &Dataset) -> Result<Array> {
    let (scalar, order) = scalar(dataset).context("it does not hold plain numbers")?;
    let array = Array::new(Source::Memory(dataset.read_raw_bytes()?), 0, dataset.shape(), scalar)?;
    Ok(Array { big_endian: order == ByteOrder::BigEndian, ..array })
}

fn scalar(dataset: &Dataset) -> Option<(Scalar, ByteOrder)> {
    match *dataset.dtype() {
        Datatype::FloatingPoint { size, byte_order } => Some((Scalar::float(size.into())?, byte_order)),
        Datatype::FixedPoint { size, signed, byte_order } => {
            Some((Scalar::integer(size.into(), signed)?, byte_order))
        }
        _ => None,
    }
}
