//! A selection of slots, as kernels are given it.

use crate::cuda::kernels::FilterArgs;
use crate::cuda::storage::DeviceIndex;
use crate::search::Extent;

/// The slots that a search may return, as the GPU addresses them.
#[derive(Clone, Copy)]
pub(crate) struct DeviceFilter {
    pub args: FilterArgs,
    pub extent: Extent,
    /// The slots that a walk may pass through: 0 if it is only for a scan.
    pub in_graph: usize,
    /// The most that one query may return.
    pub most: usize,
}

impl DeviceFilter {
    pub fn whole(slots: usize) -> Self {
        let args = FilterArgs { count: slots as u32, ..FilterArgs::default() };
        Self {
            args,
            extent: Extent { allowed: slots, denied: 0, is_filtered: false },
            in_graph: slots,
            most: slots,
        }
    }

    /// It has no program or list yet, but is planned as it will be with them.
    pub fn of(index: &DeviceIndex, extent: Extent) -> Self {
        let catalog = &index.catalog;
        Self {
            args: index.live(),
            extent,
            in_graph: catalog.len() - catalog.vacant.len(),
            most: catalog.live(),
        }
    }

    /// Only for a scan.
    pub fn listed(listed: u64, count: usize) -> Self {
        Self { in_graph: 0, ..Self::whole(count).with_list(listed, count) }
    }

    /// A scan then passes over only the `count` slots at `listed`.
    pub fn with_list(self, listed: u64, count: usize) -> Self {
        Self {
            args: FilterArgs { listed, count: count as u32, ..self.args },
            most: self.most.min(count),
            ..self
        }
    }

    /// Only for a scan, in which each query has a list of its own, of up to `longest` slots.
    pub fn with_own_lists(self, longest: usize) -> Self {
        let listed = self.with_list(0, longest);
        Self { args: FilterArgs { has_own_lists: 1, ..listed.args }, in_graph: 0, ..listed }
    }
}
