//! NumPy's `.npz`: a zip archive of `.npy` files.

use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result};
use zip::ZipArchive;

use super::arrays::Outline;
use super::batches::Batches;
use super::choice::Choice;
use super::matrix::Rows;
use super::packed::Source;
use super::{arrays, npy};

pub fn read(file: File, choice: &Choice) -> Result<Rows<Batches>> {
    let mut archive = ZipArchive::new(BufReader::new(file)).context("it is not a whole .npz archive")?;
    let names = archive.file_names().map(|name| Ok(name?.trim_end_matches(".npy").to_owned()));
    let names = names.collect::<Result<Vec<_>>>()?;
    let outline =
        |header: npy::Header| Outline { shape: header.shape, is_integer: header.scalar.is_integer() };
    let outlines = (0..names.len()).map(|at| Ok(npy::header(archive.by_index(at)?).ok().map(outline)));
    let outlines = outlines.collect::<Result<Vec<_>>>()?;
    arrays::read(&names, &outlines, choice, |at| {
        let mut entry = archive.by_index(at)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(entry.size() as usize)?;
        entry.read_to_end(&mut bytes)?;
        npy::open(Source::Memory(bytes))
    })
}
