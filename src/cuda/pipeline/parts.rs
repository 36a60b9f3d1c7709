//! A batch with a filter for each query. Its parts run one after another, each with its queries gathered.

use super::code_scan::SCANNED;
use super::launches::{BatchAddresses, Launches, Pipeline};
use crate::cuda::kernels::{DeviceRows, Kernel, Launch, MovePart, StatusWords, WARP};
use crate::cuda::storage::{ArenaLayout, arena_bytes};
use crate::types::Plan;

pub(crate) struct Parts {
    pub pipelines: Vec<Pipeline>,
    /// The place in the batch of each query of each part, on the device.
    pub order: u64,
    /// The places of an answer.
    pub width: usize,
    /// Whether the host reads the counts, and so sees which queries were scanned.
    pub is_watched: bool,
}

impl Parts {
    pub fn plan(&self) -> Plan {
        if self.pipelines.iter().any(|part| part.plan() == Plan::Graph) { Plan::Graph } else { Plan::Exact }
    }

    /// Also gives the part's own scratch.
    fn lay_out(&self, arena: &mut ArenaLayout, part: &Pipeline) -> (BatchAddresses, u64) {
        let DeviceRows { count, stride, .. } = part.queries();
        let count = count as usize;
        let io = BatchAddresses {
            queries: arena.array::<u8>(count * stride as usize),
            ids: arena.array::<u64>(count * self.width),
            distances: arena.array::<f32>(count * self.width),
            counts: arena.array::<u32>(count),
            status: arena.array::<StatusWords>(1),
            width: self.width,
            watched: false,
        };
        (io, arena.array::<u8>(part.scratch_bytes()))
    }
}

impl Launches for Parts {
    fn scratch_bytes(&self) -> usize {
        self.pipelines.iter().map(|part| arena_bytes(|arena| self.lay_out(arena, part))).max().unwrap_or(0)
    }

    fn launches(&self, descriptor: u64, scratch: u64, io: &BatchAddresses) -> Vec<Launch> {
        let mut launches = Vec::new();
        let mut order = self.order;
        for part in &self.pipelines {
            let (own, scratch) = self.lay_out(&mut ArenaLayout::at(scratch), part);
            let queries = part.queries();
            let job = MovePart {
                whole: io.batch(descriptor, queries),
                part: own.batch(descriptor, queries),
                order,
                is_first: launches.is_empty().into(),
                is_scanned: (part.plan() == Plan::Exact).into(),
                mark: if self.is_watched { SCANNED } else { 0 },
                unused: 0,
            };
            let move_part = |kernel: Kernel| Launch::threads(kernel, queries.count as usize * WARP, &job);
            launches.push(move_part(Kernel::GatherPart));
            launches.extend(part.launches(descriptor, scratch, &own));
            launches.push(move_part(Kernel::ScatterPart));
            order += u64::from(queries.count) * size_of::<u32>() as u64;
        }
        launches
    }
}
