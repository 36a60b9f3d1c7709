//! Finds the axes along which rows vary most, by principal component analysis, and makes projections of them.

use bytemuck::{bytes_of, cast_slice, cast_slice_mut};

use crate::cuda::kernels::{
    CodingSpace, DenseVectors, DeviceCodes, DeviceRows, EncodeRows, Kernel, Launch, Multiply,
    PRODUCT_THREADS, PRODUCT_TILE, Projection, RowNote, Strided, Transform, WARP,
};
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::cuda::storage::{
    ArenaLayout, Axes, Chosen, Coder, DeviceIndex, ShortCode, allocate_arena, borrow_arena,
};
use crate::types::{ElementType, Result, Stage};
use crate::util::scramble;

/// After this many, the tails of embeddings are within 3% of the least that they can be.
const ITERATIONS: usize = 4;

/// Every axis is taken to have this share of the variance more, so that rows which span only a few leave the
/// rest well defined.
const LEAST_VARIANCE: f32 = 1e-5;

/// The floats of shared memory that one block may take, on any card.
const SHARED_FLOATS: usize = 24_000;

/// Orthonormal vectors in the space of an index's points, those of most variance first.
pub(crate) struct PrincipalAxes {
    axes: DenseVectors,
    _memory: DeviceBuffer,
}

/// The products of some points with all axes, and with the first few of those points.
pub(crate) struct Products {
    pub with_axes: Vec<f32>,
    pub with_first: Vec<f32>,
    pub notes: Vec<RowNote>,
}

impl PrincipalAxes {
    /// `count` of them, from the rows in `sample`.
    pub fn of(stream: &BuildStream, index: &DeviceIndex, sample: &[u32], count: usize) -> Result<Self> {
        let len = index.descriptor.row_space.padded_dim as usize;
        let (_memory, axes) = allocate_arena(stream, |arena| DenseVectors::lay_out(arena, count, len))?;
        let (_working, (codes, covariance, spare)) = allocate_arena(stream, |arena| {
            (
                arena.codes(sample.len(), len, 32),
                DenseVectors::lay_out(arena, len, len),
                DenseVectors::lay_out(arena, count, len),
            )
        })?;
        index.encode(
            stream,
            Chosen::Slots(sample),
            &[Coder::whole(index.descriptor.row_space, codes)],
            Stage::unwatched(),
        )?;
        let points = DenseVectors::of(codes, sample.len());
        // Otherwise a few wild rows would take all the axes.
        stream.launch(&Launch::warps(Kernel::NormaliseEach, sample.len(), 1, &points))?;
        let least = LEAST_VARIANCE * sample.len() as f32;
        multiply(stream, points.columns(), points.columns(), sample.len(), covariance, least)?;

        stream.upload(axes.data, cast_slice(&random_signs(count, len, |at| at < index.row_type.dim)))?;
        for [from, to] in [[axes, spare], [spare, axes]].repeat(ITERATIONS / 2) {
            multiply(stream, from.rows(), covariance.rows(), len, to, 0.0)?;
            orthonormalise(stream, to)?;
        }
        // Once more makes up for rounding.
        orthonormalise(stream, axes).map(|()| Self { axes, _memory })
    }

    pub fn count(&self) -> usize {
        self.axes.count as usize
    }

    /// Of the rows in `slots`, and of the `first` of them.
    pub fn products(
        &self,
        stream: &BuildStream,
        index: &DeviceIndex,
        slots: &[u32],
        first: usize,
    ) -> Result<Products> {
        let len = self.axes.len as usize;
        let (_memory, (codes, with_axes, with_first)) = allocate_arena(stream, |arena| {
            let [with_axes, with_first] =
                [self.count(), first].map(|len| DenseVectors::lay_out(arena, slots.len(), len));
            (arena.codes(slots.len(), len, 32), with_axes, with_first)
        })?;
        let coder = Coder::whole(index.descriptor.row_space, codes);
        let notes = index.encode_and_note(stream, Chosen::Slots(slots), &[coder], Stage::unwatched())?;
        let points = DenseVectors::of(codes, slots.len()).rows();
        let product = |others: Strided, room: DenseVectors| {
            let mut values = vec![0f32; slots.len() * others.count as usize];
            multiply(stream, points, others, len, room, 0.0)?;
            stream.download(room.data, cast_slice_mut(&mut values)).map(|()| values)
        };
        let with_axes = product(self.axes.rows(), with_axes)?;
        Ok(Products {
            with_axes,
            with_first: product(Strided { count: first as u32, ..points }, with_first)?,
            notes,
        })
    }

    /// `code` keeps no more axes than there are.
    pub fn projection(&self, stream: &BuildStream, code: ShortCode) -> Result<Axes> {
        let len = self.axes.len as usize;
        let values = code.values();
        let (_memory, (address, projection)) = allocate_arena(stream, |arena| {
            let address = arena.array::<Projection>(1);
            let axes = arena.codes(values, len, 8);
            (
                address,
                Projection { axes, tail_axis: arena.array::<f32>(values), values: values as u32, unused: 0 },
            )
        })?;
        let (rotation, mixed) = borrow_arena(stream, |arena| {
            (DenseVectors::lay_out(arena, code.axes() + 1, values), DenseVectors::lay_out(arena, values, len))
        })?;
        // Mixed at random, all of a code's values are about equally large, and one step size suits them.
        stream.upload(
            rotation.data,
            cast_slice(&random_signs(code.axes() + 1, values, |at| !code.is_spare(at))),
        )?;
        (0..2).try_for_each(|_| orthonormalise(stream, rotation))?;
        multiply(stream, rotation.columns(), self.axes.columns(), code.axes(), mixed, 0.0)?;
        let mut tail_axis = vec![0; values * size_of::<f32>()];
        stream.download(rotation.data + (code.axes() * tail_axis.len()) as u64, &mut tail_axis)?;
        stream.upload(projection.tail_axis, &tail_axis)?;
        stream.upload(address, bytes_of(&projection))?;

        // Coded as rows are, they get the same rotation as the whole codes that they are multiplied with.
        let rows = DeviceRows::new(mixed.data, values, len, len * size_of::<f32>(), ElementType::F32);
        let space = CodingSpace {
            transform: Transform::KEEP,
            padded_dim: len as u32,
            norm_weight: 1.0,
            ..CodingSpace::default()
        };
        stream.launch(&EncodeRows::all(rows, space, projection.axes).launch())?;
        Ok(Axes { code, projection, address, _memory })
    }
}

impl DenseVectors {
    fn lay_out(arena: &mut ArenaLayout, count: usize, len: usize) -> Self {
        Self {
            data: arena.array::<f32>(count * len),
            count: count as u32,
            len: len as u32,
            ..Self::default()
        }
    }

    /// `codes` are floats.
    fn of(codes: DeviceCodes, count: usize) -> Self {
        Self { data: codes.data, count: count as u32, len: codes.values() as u32, ..Self::default() }
    }

    fn rows(self) -> Strided {
        Strided { data: self.data, count: self.count, apart: self.len, step: 1, unused: 0 }
    }

    fn columns(self) -> Strided {
        Strided { data: self.data, count: self.len, apart: 1, step: self.len, unused: 0 }
    }
}

/// The dot products of the first `len` values of each of `a` with each of `b`.
fn multiply(
    stream: &BuildStream,
    a: Strided,
    b: Strided,
    len: usize,
    to: DenseVectors,
    diagonal: f32,
) -> Result<()> {
    let [rows, columns] = [a, b].map(|vectors| (vectors.count as usize).div_ceil(PRODUCT_TILE));
    let job = Multiply { a, b, product: to.data, len: len as u32, diagonal };
    stream.launch(&Launch::new(Kernel::Multiply, rows, PRODUCT_THREADS, &job).in_parts(columns))
}

fn orthonormalise(stream: &BuildStream, vectors: DenseVectors) -> Result<()> {
    let count = vectors.count as usize;
    let len = vectors.len as usize;
    let warps = (SHARED_FLOATS / len).min(WARP);
    (0..count).step_by(warps).try_for_each(|first| {
        let job = DenseVectors { first: first as u32, ..vectors };
        let launch = Launch::new(Kernel::Orthonormalise, (count - first).div_ceil(warps), warps * WARP, &job);
        stream.launch(&launch.with_shared(warps * len * size_of::<f32>()))
    })
}

/// `count` vectors of `len` values, which are zero unless they are `used`. They are always the same.
fn random_signs(count: usize, len: usize, used: impl Fn(usize) -> bool) -> Vec<f32> {
    let sign = |at: usize| if scramble(at as u64) & 1 == 0 { 1.0 } else { -1.0 };
    (0..count * len).map(|at| if used(at % len) { sign(at) } else { 0.0 }).collect()
}
