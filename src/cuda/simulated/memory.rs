//! Simulated allocations, and the checks on each access to them.

use std::collections::BTreeMap;

use super::order::{Clock, Stamp};

const OUT_OF_MEMORY: u32 = 2;
const ALIGN: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Device,
    Pool,
    Pinned,
    Managed,
    /// Device memory of cuda:1.
    OtherDevice,
}

/// A piece of queued work, as an allocation sees it.
#[derive(Clone, Copy)]
pub struct Toucher<'a> {
    pub stamp: Stamp,
    pub clock: &'a Clock,
    /// The library call that queued it.
    pub visit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    Read,
    Write,
    /// A write to one of several arrays that share the allocation.
    WriteAt(u64),
}

pub struct Allocation {
    pub kind: Kind,
    pub len: usize,
    /// Of a reserved range: the pieces that are mapped, of which only `len` bytes may be used.
    pieces: Vec<usize>,
    /// The words of a descriptor or a filter: memory that the first copy into it filled from its start.
    pub record: Option<Vec<u64>>,
    /// A record points to it, so snapshots may share it. Writes then fill slots that searches do not read.
    is_shared: bool,
    ours: bool,
    pub freed: bool,
    uses: Vec<(Stamp, Use)>,
    /// The library calls that used it as scratch, in order.
    visits: Vec<u64>,
    /// Kept after a free, so that a late access is flagged instead of undefined.
    _storage: Vec<u8>,
}

impl Allocation {
    fn new(kind: Kind, len: usize, ours: bool, _storage: Vec<u8>) -> Self {
        let (pieces, uses, visits) = Default::default();
        Self { kind, len, pieces, record: None, is_shared: false, ours, freed: false, uses, visits, _storage }
    }
}

#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    pub capacity: Option<usize>,
    /// The most device memory that warpwalk has held.
    pub peak: usize,
    pub violations: Vec<String>,
}

impl Memory {
    pub fn allocate(&mut self, kind: Kind, len: usize, ours: bool) -> Result<u64, u32> {
        if ours && kind != Kind::Pinned {
            self.check_room(len)?;
        }
        Ok(self.back(kind, len, len, ours))
    }

    pub fn check_room(&mut self, len: usize) -> Result<(), u32> {
        if len > self.free_bytes() {
            return Err(OUT_OF_MEMORY);
        }
        self.peak = self.peak.max(self.held().0 + len);
        Ok(())
    }

    fn back(&mut self, kind: Kind, room: usize, len: usize, ours: bool) -> u64 {
        let mut storage = vec![0u8; room + 2 * ALIGN];
        let address = storage.as_mut_ptr().expose_provenance().next_multiple_of(ALIGN) as u64;
        self.allocations.insert(address, Allocation::new(kind, len, ours, storage));
        address
    }

    /// Pins memory of the library's own.
    pub fn adopt(&mut self, address: u64, len: usize) {
        self.allocations.insert(address, Allocation::new(Kind::Pinned, len, true, Vec::new()));
    }

    /// Its address may then be used again.
    pub fn disown(&mut self, address: u64, after: &Clock) {
        self.free(address, after);
        self.allocations.remove(&address);
    }

    pub fn reserve(&mut self, room: usize) -> u64 {
        self.back(Kind::Device, room, 0, true)
    }

    /// The reserved range in which `address` lies, and its offset there.
    fn reserved(&mut self, address: u64) -> Option<(usize, &mut Allocation)> {
        let (&start, range) = self.allocations.range_mut(..=address).next_back()?;
        Some(((address - start) as usize, range))
    }

    /// Pieces come and go only at the end.
    pub fn map(&mut self, address: u64, len: usize) -> bool {
        let at_end = self.reserved(address).filter(|(at, range)| *at == range.pieces.iter().sum());
        at_end.map(|(_, range)| range.pieces.push(len)).is_some()
    }

    pub fn grant(&mut self, address: u64, len: usize) -> bool {
        let mapped = self.reserved(address).filter(|(at, range)| at + len <= range.pieces.iter().sum());
        mapped.filter(|(at, range)| *at <= range.len).map(|(at, range)| range.len = at + len).is_some()
    }

    pub fn unmap(&mut self, address: u64, len: usize, after: &Clock) -> bool {
        let Some((at, range)) = self.reserved(address) else { return false };
        let is_last = range.pieces.pop() == Some(len) && at == range.pieces.iter().sum();
        range.len = range.len.min(at);
        if !range.uses.iter().all(|&(stamp, _)| after.follows(stamp)) {
            self.violations.push("memory was unmapped before its last use".to_owned());
        }
        is_last
    }

    pub fn free_reserved(&mut self, address: u64, after: &Clock) {
        if self.reserved(address).is_some_and(|(_, range)| range.pieces.is_empty()) {
            self.free(address, after);
        }
    }

    pub fn around(&mut self, address: u64) -> Option<(u64, &mut Allocation)> {
        let (&start, allocation) = self.allocations.range_mut(..=address).next_back()?;
        (address < start + allocation.len as u64).then_some((start, allocation))
    }

    pub fn bytes(&mut self, address: u64, len: usize) -> &mut [u8] {
        let fits = self
            .around(address)
            .is_some_and(|(start, found)| address + len as u64 <= start + found.len as u64);
        assert!(fits, "{len} bytes at {address:#x} are in no allocation");
        // SAFETY: the bytes are inside storage that lives as long as `self`.
        unsafe {
            std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(address as usize), len)
        }
    }

    pub fn touch(&mut self, address: u64, by: Toucher<'_>, how: Use) {
        let Some((_, allocation)) = self.around(address) else { return };
        let how = if allocation.is_shared { Use::Read } else { how };
        let clashes = |earlier: Use| match (earlier, how) {
            (Use::Read, Use::Read) => false,
            (Use::WriteAt(a), Use::WriteAt(b)) => a == b,
            _ => true,
        };
        let unordered =
            allocation.uses.iter().any(|&(stamp, earlier)| clashes(earlier) && !by.clock.follows(stamp));
        allocation.uses.retain(|&(stamp, earlier)| earlier != how || !by.clock.follows(stamp));
        allocation.uses.push((by.stamp, how));
        let mut shared = false;
        if allocation.kind == Kind::Pool && how == Use::Write && allocation.visits.last() != Some(&by.visit) {
            shared = allocation.visits.contains(&by.visit);
            allocation.visits.push(by.visit);
        }
        let kind = allocation.kind;
        let freed = allocation.freed;
        for (found, fault) in
            [(freed, "use after free"), (unordered, "unordered access"), (shared, "interleaved use")]
        {
            if found {
                self.violations.push(format!("{fault} of {kind:?} memory: {how:?}"));
            }
        }
    }

    /// Takes `bytes`, which are copied to `to`, for a record if they look like one.
    pub fn note_upload(&mut self, to: u64, bytes: &[u8], lacks_pools: bool) {
        let Some((start, target)) = self.around(to) else { return };
        // With no pools, a block is rounded up, and used again.
        let is_whole = target.len == bytes.len()
            || lacks_pools && to == start && target.kind == Kind::Device && bytes.len() < 1024;
        if !is_whole || target.is_shared {
            return;
        }
        let words: Vec<u64> = bytemuck::pod_collect_to_vec(bytes);
        target.record = Some(words.clone());
        for word in words {
            self.around(word)
                .filter(|&(other, _)| other != start)
                .into_iter()
                .for_each(|(_, shared)| shared.is_shared = true);
        }
    }

    /// Every word that points into an allocation is taken to be written, but a descriptor and all that it
    /// points to are only read.
    pub fn touch_from_kernel(&mut self, argument: &[u64], by: Toucher<'_>) {
        for &word in argument {
            match self.around(word).map(|(_, found)| (found.kind, found.record.clone())) {
                Some((_, Some(record))) => {
                    record.into_iter().chain([word]).for_each(|address| self.touch(address, by, Use::Read));
                }
                Some((Kind::Pool, None)) => self.touch(word, by, Use::Write),
                Some(_) => self.touch(word, by, Use::WriteAt(word)),
                None => {}
            }
        }
    }

    /// `after` is what the free is known to follow.
    pub fn free(&mut self, address: u64, after: &Clock) {
        let fault = match self.allocations.get_mut(&address) {
            Some(found) if !found.freed => {
                found.freed = true;
                if found.uses.iter().all(|&(stamp, _)| after.follows(stamp)) {
                    return;
                }
                format!("{:?} memory was freed before its last use", found.kind)
            }
            _ => "a free of something that is not allocated".to_owned(),
        };
        self.violations.push(fault);
    }

    pub fn live(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.values().filter(|allocation| allocation.ours && !allocation.freed)
    }

    pub fn held(&self) -> (usize, usize) {
        let on_device = self.live().filter(|allocation| allocation.kind != Kind::Pinned);
        on_device.fold((0, 0), |(bytes, count), allocation| (bytes + allocation.len, count + 1))
    }

    pub fn free_bytes(&self) -> usize {
        self.capacity.unwrap_or(1 << 30).saturating_sub(self.held().0)
    }
}
