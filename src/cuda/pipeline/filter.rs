//! A selection of slots, as kernels are given it.

use crate::cuda::kernels::FilterArgs;
use crate::search::Selection;

/// The slots that a search may return, as the GPU addresses them.
#[derive(Clone, Copy)]
pub(crate) struct DeviceFilter {
    pub args: FilterArgs,
    /// The most that one query may return.
    pub allowed: usize,
    pub filtered: bool,
}

impl DeviceFilter {
    pub fn whole(slots: usize) -> Self {
        Self {
            args: FilterArgs { count: slots as u32, ..FilterArgs::default() },
            allowed: slots,
            filtered: false,
        }
    }

    /// `address` holds the selection's bitmap, and then its list.
    pub fn of(selection: &Selection, address: u64, slots: usize) -> Self {
        let words = selection.deny_bits().map_or(0, <[u32]>::len);
        let deny_bits = if words > 0 { address } else { 0 };
        let deny_words = words as u32;
        let listed = selection.listed().map_or(0, |_| address + 4 * words as u64);
        let count = selection.listed().map_or(slots, <[u32]>::len);
        let args = FilterArgs { deny_bits, deny_words, listed, count: count as u32, ..FilterArgs::default() };
        Self { args, allowed: selection.len(slots), filtered: selection.filtered }
    }

    /// Only for a scan.
    pub fn listed(listed: u64, count: usize) -> Self {
        let whole = Self::whole(count);
        Self { args: FilterArgs { listed, ..whole.args }, ..whole }
    }

    /// Only for a scan. `spans` has each query's first place and count in `listed`, which are at most `longest`.
    pub fn for_each_query(spans: u64, listed: u64, longest: usize) -> Self {
        let listed = Self::listed(listed, longest);
        Self { args: FilterArgs { spans, ..listed.args }, ..listed }
    }

    /// The same, for the queries from `first` on.
    pub fn starting_at(self, first: usize) -> Self {
        let spans =
            if self.args.spans == 0 { 0 } else { self.args.spans + (first * size_of::<[u32; 2]>()) as u64 };
        Self { args: FilterArgs { spans, ..self.args }, ..self }
    }
}
