//! The slots of one snapshot that a search may return: those that are live, and that its filter allows.
//!
//! A walk tests only the few rows that it finds, so all that it needs beforehand is about how many are allowed.
//! Only a scan of few rows has them listed.

use std::sync::Arc;

use rayon::prelude::*;

use super::device_copy::DeviceCopies;
use super::program::Program;
use crate::graph::Catalog;
use crate::types::Result;
use crate::types::room::check_room;
use crate::util::SlotSet;
use crate::util::sync::OnceLock;

/// Fewer than one slot in this many are only ever scanned.
pub(crate) const NARROW: usize = 16;

/// A sample ends once it has this many allowed rows, which puts their share within about an eighth,
const ENOUGH_HITS: usize = 64;
/// or once it has this many rows,
const MOST_SAMPLED: usize = 1024;
/// or sooner, in steps of this many, if it has under a quarter of a narrow share.
const SAMPLE_STEP: usize = 128;

/// A list of denied ids up to this long may well hold just the nearest rows, such as those seen already.
const SHORT_DENY_LIST: usize = 512;

/// A [`Program`], with its copies on devices.
pub(crate) struct Compiled {
    pub program: Program,
    pub on_device: DeviceCopies,
}

pub(crate) struct Selection {
    /// Without one, every live slot.
    pub filter: Option<Arc<Compiled>>,
    pub extent: Extent,
    /// Made by the first scan that needs it.
    pub listed: OnceLock<Arc<Listed>>,
}

/// What a plan needs to know of a selection. It follows from the filter and the snapshot alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Extent {
    /// About how many slots it has. A filter's is rounded, so that like filters share a plan.
    pub allowed: usize,
    /// About how many of the nearest rows it may leave out on purpose.
    pub denied: usize,
    /// Whether a caller's filter made it, and not removals alone.
    pub is_filtered: bool,
}

/// Every slot of a selection, once. It may also have some that were removed since, or used again.
pub(crate) struct Listed {
    pub len: usize,
    /// Rising. A device that made the list itself has it alone.
    pub on_host: Option<Vec<u32>>,
    pub on_device: DeviceCopies,
}

impl Listed {
    pub fn new(slots: Vec<u32>) -> Arc<Self> {
        Arc::new(Self { len: slots.len(), on_host: Some(slots), on_device: DeviceCopies::default() })
    }
}

impl Selection {
    pub fn live(catalog: &Catalog) -> Self {
        let extent = Extent { allowed: catalog.live(), denied: 0, is_filtered: false };
        Self { filter: None, extent, listed: OnceLock::new() }
    }

    pub fn new(filter: Arc<Compiled>, catalog: &Catalog) -> Self {
        let Compiled { program, .. } = &*filter;
        let live = catalog.live();
        let most = program.id_sets(true).map(|ids| ids.len()).fold(live, usize::min);
        let denied: usize = program.id_sets(false).map(|ids| ids.len()).sum();
        let only_denies = program.id_sets(false).count() == program.0.len();
        let allowed = match () {
            () if NARROW * most < live => most,
            () if only_denies && NARROW * denied < live => live,
            () => estimate(program, catalog).min(most),
        };
        let denied =
            if (1..=SHORT_DENY_LIST).contains(&denied) { denied.next_power_of_two().max(16) } else { 0 };
        Self {
            filter: Some(filter),
            extent: Extent { allowed, denied, is_filtered: true },
            listed: OnceLock::new(),
        }
    }

    pub fn program(&self) -> Option<&Program> {
        self.filter.as_ref().map(|filter| &filter.program)
    }

    #[inline(always)]
    pub fn has(&self, catalog: &Catalog, slot: u32) -> bool {
        catalog.is_live(slot) && self.program().is_none_or(|program| program.allows(catalog, slot))
    }

    /// Whether a scan gains by a list.
    pub fn is_sparse(&self, catalog: &Catalog) -> bool {
        2 * self.extent.allowed < catalog.len()
    }

    /// Its list, which the host makes by a pass over every slot unless there is one.
    pub fn listed_on_host(&self, catalog: &Catalog) -> Result<Arc<Listed>> {
        const STRETCH: u32 = 1 << 14;
        if let Some(listed) = self.listed.get().filter(|listed| listed.on_host.is_some()) {
            return Ok(listed.clone());
        }
        check_room(&[2 * catalog.len() * size_of::<u32>()], "the filter's rows")?;
        let end = catalog.len() as u32;
        let allowed_in = |at: u32| {
            let live = SlotSet::outside([&catalog.removed], at * STRETCH..end.min((at + 1) * STRETCH));
            live.filter(|&slot| self.has(catalog, slot))
        };
        let listed =
            Listed::new((0..end.div_ceil(STRETCH)).into_par_iter().flat_map_iter(allowed_in).collect());
        self.listed.get_or_init(|| listed.clone());
        Ok(listed)
    }

    /// Takes over the list of an `earlier` snapshot, if it can. Since that, rows were put in the slots `added`.
    pub fn follow(&self, earlier: &Self, added: &[u32], catalog: &Catalog) {
        let Some(listed) = earlier.listed.get() else { return };
        let mut new = Vec::from_iter(added.iter().copied().filter(|&slot| self.has(catalog, slot)));
        if new.is_empty() {
            self.listed.get_or_init(|| listed.clone());
        } else if let Some(old) = &listed.on_host {
            let added = SlotSet::from_iter(added.iter().copied());
            new.extend(old.iter().filter(|&&slot| catalog.is_live(slot) && !added.has(slot)));
            // This sort merges runs in linear time.
            new.sort();
            new.dedup();
            self.listed.get_or_init(|| Listed::new(new));
        }
    }
}

/// About how many live slots `program` allows, as one of a few shares of them. It is exact for a small index.
fn estimate(program: &Program, catalog: &Catalog) -> usize {
    let (slots, live) = (catalog.len(), catalog.live());
    if slots <= MOST_SAMPLED {
        return catalog.live_slots().filter(|&slot| program.allows(catalog, slot)).count();
    }
    // Steps of the golden ratio spread every stretch of the sample evenly, and a write moves none of them.
    let span = slots.next_power_of_two() as u64;
    let spread = (1..).map(|turn: u32| ((u64::from(turn.wrapping_mul(0x9e37_79b9)) * span) >> 32) as u32);
    let mut hits = 0;
    let mut sampled = 0;
    for slot in spread.filter(|&slot| (slot as usize) < slots).take(MOST_SAMPLED) {
        sampled += 1;
        hits += usize::from(catalog.is_live(slot) && program.allows(catalog, slot));
        if hits == ENOUGH_HITS || (sampled % SAMPLE_STEP == 0 && 4 * NARROW * hits < sampled) {
            break;
        }
    }
    let share = (hits.max(1) * slots) as f64 / (sampled * live.max(1)) as f64;
    let rounded = ((2.0 * share.log2()).round() / 2.0).exp2();
    (rounded.min(1.0) * live as f64).ceil() as usize
}

/// What the queries of a batch may return.
pub(crate) enum Selections {
    Shared(Arc<Selection>),
    /// Every query is in one group.
    Each(Vec<FilterGroup>),
}

/// The queries of a batch that have one filter.
pub(crate) struct FilterGroup {
    pub queries: Vec<usize>,
    pub selection: Arc<Selection>,
}
