//! NumPy's `.npz`, with a row for each query.

use std::io::BufWriter;
use std::iter::repeat;

use anyhow::Result;
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::answers::Answers;
use super::atomic::Output;

/// NumPy refuses this as an index, whereas it takes `u64::MAX` for -1 and gives an array's last item.
const NO_ID: u64 = i64::MAX as u64;

pub fn write(answers: &Answers, out: &mut Output) -> Result<()> {
    let found = answers.found;
    let len = answers.queries.len();
    let counts = (0..len).map(|at| found.ids(at).len());
    let width = counts.clone().max().unwrap_or(0);
    let ids = (0..len).flat_map(|at| padded(found.ids(at), NO_ID, width));
    let distances = (0..len).flat_map(|at| padded(found.distances(at), f32::INFINITY, width));
    let mask = counts.clone().flat_map(|count| (0..width).map(move |rank| rank < count));

    let mut archive = ZipWriter::new(out);
    add(&mut archive, "queries", &[len], answers.queries.iter().copied())?;
    add(&mut archive, "ids", &[len, width], ids)?;
    add(&mut archive, "distances", &[len, width], distances)?;
    add(&mut archive, "mask", &[len, width], mask)?;
    add(&mut archive, "counts", &[len], counts.map(|count| count as u32))?;
    if answers.by_radius {
        add(&mut archive, "cut_short", &[len], (0..len).map(|at| found.is_cut_short(at)))?;
    }
    archive.finish()?;
    Ok(())
}

fn padded<T: Copy>(hits: &[T], filler: T, width: usize) -> impl Iterator<Item = T> {
    hits.iter().copied().chain(repeat(filler)).take(width)
}

fn add<T: AutoSerialize>(
    archive: &mut ZipWriter<&mut Output>,
    name: &str,
    shape: &[usize],
    values: impl Iterator<Item = T>,
) -> Result<()> {
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    archive.start_file(format!("{name}.npy"), stored)?;
    let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
    let mut array =
        WriteOptions::new().default_dtype().shape(&shape).writer(BufWriter::new(archive)).begin_nd()?;
    array.extend(values)?;
    Ok(array.finish()?)
}
