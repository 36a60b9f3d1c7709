//! The rows of a file whose header has been read.

use std::ops::Range;

use anyhow::{Context, Result};

use super::matrix::Matrix;

type Read = dyn FnMut(Range<usize>, Option<Matrix>) -> Result<Matrix>;

pub struct Batches {
    pub rows: usize,
    pub dim: usize,
    /// The rows that have been read.
    pub done: usize,
    read: Box<Read>,
}

impl Batches {
    /// `read` is asked for the rows in order. It may use the memory of the spare batch that it is given.
    pub fn new(
        rows: usize,
        dim: usize,
        read: impl FnMut(Range<usize>, Option<Matrix>) -> Result<Matrix> + 'static,
    ) -> Self {
        Self { rows, dim, done: 0, read: Box::new(read) }
    }

    /// One batch of any size, for a format that is read whole.
    pub fn of(matrix: Matrix) -> Self {
        let Matrix { rows, dim, .. } = matrix;
        let mut matrix = Some(matrix);
        Self::new(rows, dim, move |_, _| matrix.take().context("it has no more rows"))
    }

    /// Says where in the file an error was.
    pub fn within(mut self, place: String) -> Self {
        Self::new(self.rows, self.dim, move |rows, spare| (self.read)(rows, spare).context(place.clone()))
    }

    /// The next rows, with about that many `values`.
    pub fn next(&mut self, values: usize, spare: Option<Matrix>) -> Result<Matrix> {
        let count = values.div_ceil(self.dim).min(self.rows - self.done);
        (self.read)(self.done..self.done + count, spare).inspect(|matrix| self.done += matrix.rows)
    }
}
