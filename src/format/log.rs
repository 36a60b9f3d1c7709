//! The records of changes that follow a file's sections. Each says what some slots hold now.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use crc32fast::Hasher;

use super::columns;
use super::container::Reader;
use super::fields::Fields;
use super::validate;
use crate::graph::{Catalog, List};
use crate::rows::row_sum;
use crate::types::room::{BOOKKEEPING, check_room, zeros};
use crate::types::{Result, RowType, Rows};
use crate::util::SlotSet;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RecordHead {
    /// Of the rest of the record.
    pub bytes: u64,
    pub slots: u32,
    /// 0 if they stay as they were.
    pub entries: u32,
}

/// The flags of a slot in a record.
pub(super) const REMOVED: u8 = 1;
pub(super) const VACANT: u8 = 2;
/// Its id, row and attributes are in the record.
pub(super) const WRITTEN: u8 = 4;

/// What takes the place of parts of the sections. Rows stay in the file until they are read.
#[derive(Default)]
pub(super) struct Log {
    pub lists: BTreeMap<u32, List>,
    /// Each one's offset and checksum.
    rows: BTreeMap<u32, (u64, u32)>,
}

impl Log {
    /// Brings `catalog` and `entries`, which are those of the sections, up to date. No clone shares the catalog.
    pub fn replay(
        file: &Reader<'_>,
        row_type: RowType,
        catalog: &mut Catalog,
        entries: &mut Vec<u32>,
    ) -> Result<Self> {
        let mut log = Self::default();
        let Some(commit) = file.commit else { return Ok(log) };
        let damaged = |fault: &str| file.damaged(format_args!("in its changes, {fault}"));
        let mut summed = Hasher::new();
        let mut offset = file.sections_end;
        let mut records = 0;
        let mut outcome = Ok(());
        while offset < commit.length {
            let mut head = RecordHead::zeroed();
            let left = (commit.length - offset).checked_sub(size_of_val(&head) as u64);
            left.map(|_| file.source.read_at(bytes_of_mut(&mut head), offset)).transpose()?;
            if left.is_none_or(|left| head.bytes > left) {
                return Err(damaged("a record runs past the end"));
            }
            offset += size_of_val(&head) as u64;
            let mut bytes = zeros(head.bytes as usize, "the file's changes")?;
            file.source.read_at(&mut bytes, offset)?;
            summed.update(bytes_of(&head));
            summed.update(&bytes);
            offset += head.bytes;
            records += 1;
            // A fault waits for the checksum, which may explain it.
            outcome = outcome.and_then(|()| {
                let mut fields = Fields { bytes: &bytes, damaged: &damaged };
                if head.entries > 0 {
                    *entries = fields.array(head.entries as usize)?;
                }
                log.apply(fields, head.slots as usize, offset, row_type, catalog)
            });
        }
        if (summed.finalize(), records) != (commit.changes_crc, u64::from(commit.changes)) {
            return Err(file.damaged("its changes fail their checksum"));
        }
        outcome?;
        let check = |(&slot, list): (&u32, &List)| validate::lists(slot as usize, list, catalog.len());
        log.lists.iter().try_for_each(check).map_err(|fault| damaged(&fault))?;
        Ok(log)
    }

    /// `fields` end at the offset `end`.
    fn apply(
        &mut self,
        mut fields: Fields<'_>,
        count: usize,
        end: u64,
        row_type: RowType,
        catalog: &mut Catalog,
    ) -> Result<()> {
        let slots: Vec<u32> = fields.array(count)?;
        let flags = fields.take(count)?;
        let lists: Vec<List> = fields.array(count)?;
        check_room(&[count * (2 * size_of::<List>() + BOOKKEEPING)], "the file's changes")?;
        let new = &slots[slots.partition_point(|&slot| (slot as usize) < catalog.len())..];
        if !slots.is_sorted_by(|a, b| a < b)
            || !new.iter().copied().eq((catalog.len() as u32..).take(new.len()))
        {
            return Err((fields.damaged)("the slots of a record are out of order, or leave a gap"));
        }
        let with = |flag: u8| {
            Vec::from_iter(
                slots.iter().zip(flags).filter(|(_, flags)| *flags & flag != 0).map(|(&slot, _)| slot),
            )
        };
        let written = with(WRITTEN);
        let ids: Vec<u64> = fields.array(written.len())?;
        let offsets = (end - fields.bytes.len() as u64..).step_by(row_type.bytes());
        let sums = fields.take(written.len() * row_type.bytes())?.chunks_exact(row_type.bytes()).map(row_sum);
        self.rows.extend(written.iter().copied().zip(offsets.zip(sums)));
        let attributes = columns::decode(fields, &catalog.columns, written.len())?;

        let blanks = catalog.columns.read(std::iter::repeat_n(None, new.len()))?;
        // SAFETY: no clone shares the catalog.
        unsafe {
            catalog.ids.write(new, &vec![0; new.len()])?;
            catalog.columns.write(new, &blanks)?;
            catalog.columns.vacate(&written, &SlotSet::from_iter(written.iter().copied()))?;
            if !written.is_empty() {
                catalog.fill(&written, &ids, &attributes)?;
            }
        }
        for (set, flag) in [(&mut catalog.removed, REMOVED | VACANT), (&mut catalog.vacant, VACANT)] {
            set.remove_all(&slots);
            set.extend(with(flag));
        }
        self.lists.extend(slots.iter().copied().zip(lists));
        Ok(())
    }

    /// The slots whose rows it holds, rising.
    pub fn written(&self) -> impl Iterator<Item = u32> {
        self.rows.keys().copied()
    }

    /// Puts its own rows in `to`, which has those from `first` on.
    pub fn read_rows(&self, file: &Reader<'_>, row_type: RowType, first: usize, to: &mut [u8]) -> Result<()> {
        let width = row_type.bytes();
        for (&slot, &(offset, sum)) in self.rows.range(first as u32..(first + to.len() / width) as u32) {
            let row = &mut to[(slot as usize - first) * width..][..width];
            file.source.read_at(row, offset)?;
            if row_sum(row) != sum {
                return Err(file.damaged(format_args!("the row in slot {slot} fails its checksum")));
            }
            row_type
                .view(row)
                .check_values_from("slot", slot as usize)
                .map_err(|fault| file.damaged(fault))?;
        }
        Ok(())
    }

    /// The rows in `slots`, or zeros for those that it lacks.
    pub fn gather(&self, file: &Reader<'_>, row_type: RowType, slots: &[u32]) -> Result<Rows> {
        let mut rows = Rows::zeroed(slots.len(), row_type)?;
        let mut places = rows.bytes_mut().chunks_exact_mut(row_type.bytes()).zip(slots);
        places.try_for_each(|(to, &slot)| self.read_rows(file, row_type, slot as usize, to))?;
        Ok(rows)
    }
}
