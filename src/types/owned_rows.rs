//! Rows in host memory of our own.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use memmap2::MmapMut;
use rayon::prelude::*;

use super::element::{Element, ElementType};
use super::error::{Error, Result};
use super::limits::MAX_MAGNITUDE;
use super::room;
use super::vectors::{RowType, Vectors};

const PURPOSE: &str = "the rows";

/// Memory from this size on is mapped, so that it can grow with no copy.
const MAPPED_BYTES: usize = 4 << 20;
const HUGE_PAGE: usize = 2 << 20;

/// What one core copies or converts at a time.
const TASK_BYTES: usize = 1 << 20;

/// They start on a cache line.
pub(crate) struct Rows {
    memory: Memory,
    len: usize,
    row_type: RowType,
}

enum Memory {
    Heap(Vec<CacheLine>),
    Pages(MmapMut),
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl Rows {
    pub fn none(row_type: RowType) -> Self {
        Self { memory: Memory::Heap(Vec::new()), len: 0, row_type }
    }

    pub fn zeroed(len: usize, row_type: RowType) -> Result<Self> {
        Ok(Self { memory: Memory::zeroed(len * row_type.bytes())?, len, row_type })
    }

    pub fn copy_of(rows: Vectors<'_>) -> Result<Self> {
        let mut copy = Self::none(rows.row_type());
        copy.extend(rows).map(|()| copy)
    }

    /// Copies of the `chosen` rows.
    pub fn gather(rows: Vectors<'_>, chosen: &[usize]) -> Result<Self> {
        let mut gathered = Self::zeroed(chosen.len(), rows.row_type())?;
        let places = gathered.bytes_mut().chunks_exact_mut(rows.row_bytes());
        places.zip(chosen).for_each(|(to, &row)| to.copy_from_slice(rows.slice(row..row + 1).bytes()));
        Ok(gathered)
    }

    /// Valid `rows`, numbered from `first`, as another type. Floats are rounded; a value that does not fit is
    /// an error.
    pub fn converted(rows: Vectors<'_>, first: usize, element: ElementType) -> Result<Self> {
        let row_type = RowType { dim: rows.dim(), element };
        let mut converted = Self::zeroed(rows.len(), row_type)?;
        let convert = |(row, to): (usize, &mut [u8])| {
            let from = rows.wide_row(row);
            let column = match element {
                ElementType::F32 => narrow(&from, to, Some),
                ElementType::F16 => narrow(&from, to, |x| Some(f16::from_f32(x)).filter(|x| x.is_finite())),
                ElementType::Bf16 => narrow(&from, to, |x| {
                    Some(bf16::from_f32(x)).filter(|x| x.to_f32().abs() <= MAX_MAGNITUDE)
                }),
                ElementType::Bit => unreachable!("callers pack their own bits"),
                ElementType::I8 => narrow(&from, to, |x| Some(x as i8).filter(|&byte| f32::from(byte) == x)),
                ElementType::U8 => narrow(&from, to, |x| Some(x as u8).filter(|&byte| f32::from(byte) == x)),
            }?;
            Some(format!(
                "row {} has {} in column {column}, which is no {element}",
                first + row,
                from[column]
            ))
        };
        let places = converted.bytes_mut().par_chunks_exact_mut(row_type.bytes()).enumerate();
        match places.with_min_len(row_type.rows_in(TASK_BYTES)).find_map_first(convert) {
            Some(fault) => Err(Error::invalid(fault)),
            None => Ok(converted),
        }
    }

    /// Makes room for `len` rows in all.
    pub fn reserve(&mut self, len: usize) -> Result<()> {
        self.memory.grow(len * self.row_type.bytes())
    }

    /// `rows` have the same type.
    pub fn extend(&mut self, rows: Vectors<'_>) -> Result<()> {
        let end = self.len * self.row_type.bytes();
        let room = self.memory.bytes().len();
        if end + rows.bytes().len() > room {
            self.memory.grow((end + rows.bytes().len()).max(room + room / 8))?;
        }
        copy(&mut self.memory.bytes_mut()[end..][..rows.bytes().len()], rows.bytes());
        self.len += rows.len();
        Ok(())
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn view(&self) -> Vectors<'_> {
        self.row_type.view(&self.memory.bytes()[..self.len * self.row_type.bytes()])
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.memory.bytes_mut()[..self.len * self.row_type.bytes()]
    }

    /// The rows, and the room after them.
    pub fn room_mut(&mut self) -> &mut [u8] {
        self.memory.bytes_mut()
    }

    /// At least `bytes` of whole pages, which start with the rows.
    pub fn into_pages(mut self, bytes: usize) -> Result<MmapMut> {
        self.memory.grow(bytes)?;
        match self.memory {
            Memory::Pages(pages) => Ok(pages),
            heap => {
                let mut pages = map(heap.bytes().len().max(1))?;
                pages[..heap.bytes().len()].copy_from_slice(heap.bytes());
                Ok(pages)
            }
        }
    }
}

impl Memory {
    fn zeroed(bytes: usize) -> Result<Self> {
        match bytes {
            ..MAPPED_BYTES => room::zeros(bytes.div_ceil(size_of::<CacheLine>()), PURPOSE).map(Self::Heap),
            _ => map(bytes.next_multiple_of(HUGE_PAGE)).map(Self::Pages),
        }
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        let old = self.bytes().len();
        if bytes <= old {
            return Ok(());
        }
        #[cfg(target_os = "linux")]
        if let Self::Pages(pages) = self {
            room::check_room(&[bytes - old], PURPOSE)?;
            let may_move = memmap2::RemapOptions::new().may_move(true);
            // SAFETY: the mapping is of no file, so all of it can be read at any length.
            return unsafe { pages.remap(bytes.next_multiple_of(HUGE_PAGE), may_move) }
                .map_err(|_| room::no_room(bytes, PURPOSE));
        }
        let mut grown = Self::zeroed(bytes)?;
        grown.bytes_mut()[..old].copy_from_slice(self.bytes());
        *self = grown;
        Ok(())
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Heap(lines) => bytemuck::cast_slice(lines),
            Self::Pages(pages) => pages,
        }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(lines) => bytemuck::cast_slice_mut(lines),
            Self::Pages(pages) => pages,
        }
    }
}

/// On every core, if there is much.
pub(crate) fn copy<T: Pod>(to: &mut [T], from: &[T]) {
    let (to, from): (&mut [u8], &[u8]) = (cast_slice_mut(to), cast_slice(from));
    match to.len() {
        ..=TASK_BYTES => to.copy_from_slice(from),
        _ => (to.par_chunks_mut(TASK_BYTES).zip(from.par_chunks(TASK_BYTES)))
            .for_each(|(to, from)| to.copy_from_slice(from)),
    }
}

fn map(bytes: usize) -> Result<MmapMut> {
    room::check_room(&[bytes], PURPOSE)?;
    let pages = MmapMut::map_anon(bytes).map_err(|_| room::no_room(bytes, PURPOSE))?;
    // Huge pages are filled, read at random and locked several times faster. A refusal is harmless.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
}

/// Gives the column of the first value that does not fit.
fn narrow<T: Element>(from: &[f32], to: &mut [u8], fit: impl Fn(f32) -> Option<T>) -> Option<usize> {
    let mut pairs = from.iter().zip(bytemuck::cast_slice_mut::<u8, T>(to));
    pairs.position(|(&from, to)| fit(from).map(|value| *to = value).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_survive_growing_from_the_heap_into_pages() {
        let values: Vec<f32> = (0..3 * MAPPED_BYTES / 4).map(|value| value as f32).collect();
        let all = Vectors::new(&values, 3).unwrap();
        let mut rows = Rows::none(all.row_type());
        for part in [0..1, 1..1000, 1000..400_000, 400_000..all.len()] {
            rows.extend(all.slice(part)).unwrap();
        }
        assert!(rows.view().bytes() == all.bytes());
    }
}
