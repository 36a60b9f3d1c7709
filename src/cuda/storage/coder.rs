//! Codes an index's rows, wherever they are kept.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::arena::{ArenaLayout, borrow_arena};
use super::device_index::DeviceIndex;
use super::short_code::Axes;
use crate::cuda::kernels::{
    CodingSpace, DeviceCodes, DistanceKind, EncodeRows, Kernel, Launch, Project, RowNote, TILE,
};
use crate::cuda::runtime::BuildStream;
use crate::graph::NO_EDGE;
use crate::types::room::zeros;
use crate::types::{Result, Stage};

/// Bounds the scratch memory. Much of it then stays in the cache from one launch to the next.
const CHUNK_BYTES: usize = 32 << 20;

/// One array of codes, and how it is filled.
#[derive(Clone, Copy)]
pub(crate) struct Coder<'a> {
    pub space: CodingSpace,
    /// For short codes.
    pub axes: Option<&'a Axes>,
    /// With no data, to take only notes.
    pub codes: DeviceCodes,
    pub ends_in_factors: bool,
}

impl Coder<'_> {
    pub fn whole(space: CodingSpace, codes: DeviceCodes) -> Self {
        Self { space, axes: None, codes, ends_in_factors: false }
    }
}

#[derive(Clone)]
pub(crate) enum Chosen<'a> {
    Range(Range<usize>),
    /// The place of a [`NO_EDGE`] gets any code, or none.
    Slots(&'a [u32]),
}

impl Project {
    /// With only its room between the launches, for `count` points.
    pub fn lay_out(arena: &mut ArenaLayout, count: usize, padded_dim: usize, values: usize) -> Self {
        Self {
            whole: arena.codes(count, padded_dim, 8),
            points: arena.array::<f32>(count * values),
            ..Self::default()
        }
    }

    /// They follow one that fills `whole`.
    pub fn launches(&self) -> [Launch; 2] {
        let count = self.count as usize;
        let values = self.codes.values();
        // The points are centred already.
        let job = Self { space: CodingSpace { centre: 0, ..self.space }, ..*self };
        [
            Launch::sweep(Kernel::ProjectPoints, count.div_ceil(TILE), &self.whole, &job)
                .in_parts(values / TILE),
            Launch::warps(Kernel::RoundPoints, count, values, &job),
        ]
    }
}

impl DeviceIndex {
    /// Gives the `chosen` rows the first places of each of `coders`, in one pass over them. It uses the scratch.
    pub fn encode(
        &self,
        stream: &BuildStream,
        chosen: Chosen<'_>,
        coders: &[Coder<'_>],
        stage: Stage<'_>,
    ) -> Result<()> {
        self.encode_into(stream, chosen, coders, &mut [], stage)
    }

    /// The same, and gives what the first coder finds out about each row.
    pub fn encode_and_note(
        &self,
        stream: &BuildStream,
        chosen: Chosen<'_>,
        coders: &[Coder<'_>],
        stage: Stage<'_>,
    ) -> Result<Vec<RowNote>> {
        let mut notes = zeros(chosen.len(), "the index")?;
        self.encode_into(stream, chosen, coders, &mut notes, stage).map(|()| notes)
    }

    /// Only that, with no codes.
    pub fn notes_of(&self, stream: &BuildStream, slots: &[u32]) -> Result<Vec<RowNote>> {
        let coder = Coder::whole(self.descriptor.row_space, DeviceCodes::default());
        self.encode_and_note(stream, Chosen::Slots(slots), &[coder], Stage::unwatched())
    }

    fn encode_into(
        &self,
        stream: &BuildStream,
        chosen: Chosen<'_>,
        coders: &[Coder<'_>],
        notes: &mut [RowNote],
        stage: Stage<'_>,
    ) -> Result<()> {
        let all = self.descriptor.rows;
        let transit = if self.has_far_rows() { all.stride as usize } else { 0 };
        let values =
            coders.iter().filter_map(|coder| coder.axes).map(|axes| axes.code.values()).max().unwrap_or(0);
        let whole = if values > 0 { self.descriptor.row_space.padded_dim as usize } else { 0 };
        let step = (CHUNK_BYTES / (transit + whole + 4 * values + 32)).min(chosen.len()).max(1);
        let (near, list, noted, room) = borrow_arena(stream, |arena| {
            let room = Project::lay_out(arena, step, whole, values);
            (arena.array::<u8>(step * transit), arena.array::<u32>(step), arena.array::<RowNote>(step), room)
        })?;
        for done in (0..chosen.len()).step_by(step) {
            let count = step.min(chosen.len() - done);
            let (rows, list) = match &chosen {
                Chosen::Range(slots) => {
                    (self.rows_near(stream, slots.start + done..slots.start + done + count, near)?, 0)
                }
                Chosen::Slots(slots) if transit > 0 => {
                    let real =
                        slots[done..][..count].iter().map(|&slot| if slot == NO_EDGE { 0 } else { slot });
                    (self.bring_near(stream, &Vec::from_iter(real), near)?, 0)
                }
                Chosen::Slots(slots) => {
                    stream.upload(list, cast_slice(&slots[done..][..count])).map(|()| (all, list))?
                }
            };
            for (at, coder) in coders.iter().enumerate() {
                let Coder { space, axes, codes, ends_in_factors } = *coder;
                let codes = if codes.data == 0 { codes } else { codes.starting_at(done) };
                let notes = if at == 0 && !notes.is_empty() { noted } else { 0 };
                let job = EncodeRows {
                    chosen: list,
                    count: count as u32,
                    notes,
                    ..EncodeRows::all(rows, space, codes)
                };
                let Some(axes) = axes else {
                    stream.launch(&job.launch())?;
                    continue;
                };
                stream.launch(
                    &EncodeRows { codes: room.whole, kind: DistanceKind::TO_PROJECT, ..job }.launch(),
                )?;
                let ends_in_factors = ends_in_factors.into();
                let project = Project {
                    projection: axes.address,
                    space,
                    codes,
                    notes,
                    count: job.count,
                    ends_in_factors,
                    ..room
                };
                project.launches().iter().try_for_each(|launch| stream.launch(launch))?;
            }
            if let Some(notes) = notes.get_mut(done..done + count) {
                stream.download(noted, cast_slice_mut(notes))?;
            }
            stage.report_count(done + count, chosen.len())?;
        }
        Ok(())
    }
}

impl Chosen<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Range(slots) => slots.len(),
            Self::Slots(slots) => slots.len(),
        }
    }
}
