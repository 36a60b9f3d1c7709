//! An exact search of far rows. They pass through the device a window at a time.

use super::hits::{Hits, sort};
use super::step::Queries;
use crate::cuda::pipeline::Reads;
use crate::cuda::runtime::BuildStream;
use crate::cuda::storage::DeviceIndex;
use crate::search::Request;
use crate::types::{Result, Stage, Vectors};

const WINDOW_BYTES: usize = if cfg!(test) { 1 << 10 } else { 32 << 20 };

impl DeviceIndex {
    /// The `k` nearest of the slots `among`, which are at most `count`. It uses the scratch.
    pub fn scan_in_windows(
        &self,
        stream: &BuildStream,
        queries: Vectors<'_>,
        k: usize,
        mut among: impl Iterator<Item = u32>,
        count: usize,
        stage: Stage<'_>,
    ) -> Result<Hits> {
        let stride = self.descriptor.rows.stride as usize;
        let step = (WINDOW_BYTES / stride).min(count).max(1);
        let room = stream.alloc(step * stride)?;
        let mut window = self.clone();
        window.descriptor.rows_on_host = 0;
        window.device_catalog = Default::default();
        let mut best = Hits::none(queries.len(), k)?;
        for done in (0..count).step_by(step) {
            let slots = Vec::from_iter(among.by_ref().take(step));
            if slots.is_empty() {
                break;
            }
            window.descriptor.rows = self.bring_near(stream, &slots, room.address())?;
            let found =
                window.search_on(stream, Queries::Host(queries), &Request::exact(k), None, Reads::All, k)?;
            best.replace_each(|query, mut hits| {
                hits.extend(
                    found.of(query).filter_map(|(at, distance)| Some((*slots.get(at as usize)?, distance))),
                );
                sort(&mut hits);
                Ok(hits)
            })?;
            stage.report_count(done + step, count)?;
        }
        Ok(best)
    }
}
