//! An index's attributes. Each has a key of 64 bits for every slot, so that one kind of test serves them all.

use std::sync::Arc;

use rayon::prelude::*;

use super::dictionary::Dictionary;
use super::table::Table;
use crate::types::attributes::{Values, float_key, integer_of};
use crate::types::room::{BOOKKEEPING, check_room};
use crate::types::{AttributeType, Attributes, Error, Result};
use crate::util::SlotSet;

#[derive(Clone)]
pub(crate) struct Column {
    pub name: Arc<str>,
    pub kind: AttributeType,
    /// A number's key, a string's code, or the place of a set in `sets`.
    pub keys: Table<u64>,
    /// Each set of tags, as its size and then its codes. The first is empty.
    pub sets: Table<u64>,
    /// How much of that no slot holds.
    unused: usize,
    /// How often the sets have been packed, which changes all keys.
    pub packings: u64,
}

impl Column {
    /// The codes of the tags in `slot`.
    #[inline(always)]
    pub fn tags(&self, slot: u32) -> &[u64] {
        let place = self.keys.get(slot) as usize;
        self.sets.span(place + 1..place + 1 + self.sets.at(place)[0] as usize)
    }

    fn codes(&self, slot: u32) -> &[u64] {
        if self.kind == AttributeType::Tags { self.tags(slot) } else { self.keys.at(slot as usize) }
    }

    fn pack(&mut self, vacant: &SlotSet) -> Result<()> {
        let mut keys = Table::zeroed(self.keys.len(), 1)?;
        let mut sets = Table::zeroed(self.sets.len() - self.unused, 1)?;
        let (packed_keys, packed) = (keys.unshared(), sets.unshared());
        let mut end = 1;
        for slot in vacant.gaps(0..self.keys.len()).flatten() {
            let tags = self.tags(slot as u32);
            packed_keys[slot] = end as u64;
            packed[end] = tags.len() as u64;
            packed[end + 1..][..tags.len()].copy_from_slice(tags);
            end += 1 + tags.len();
        }
        *self = Self { keys, sets, unused: 0, packings: self.packings + 1, ..self.clone() };
        Ok(())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Columns {
    pub list: Vec<Column>,
    pub dictionary: Dictionary,
}

impl Columns {
    /// With the names and types of `attributes`, and no slots.
    pub fn like(attributes: &Attributes) -> Result<Self> {
        let column = |(name, values): &(Arc<str>, Values)| {
            let (keys, sets) = (Table::zeroed(0, 1)?, Table::zeroed(1, 1)?);
            Ok(Column { name: name.clone(), kind: values.kind, keys, sets, unused: 0, packings: 0 })
        };
        Ok(Self { list: attributes.columns.iter().map(column).collect::<Result<_>>()?, ..Self::default() })
    }

    /// Its place in the list.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.list.iter().position(|column| &*column.name == name).ok_or_else(|| {
            let known = Vec::from_iter(self.list.iter().map(|column| format!("{:?}", column.name)));
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            Error::invalid(format!("there is no attribute {name:?}: the index has {known}"))
        })
    }

    /// All columns, in order and in their own types, for rows that are numbered from `first`. A row takes what
    /// `given` leaves out from its `earlier` slot, if it has one.
    pub fn completed(
        &self,
        given: &Attributes,
        first: usize,
        earlier: impl ExactSizeIterator<Item = Option<u32>> + Clone,
    ) -> Result<Attributes> {
        given.check(first, earlier.len())?;
        given.columns.iter().try_for_each(|(name, _)| self.find(name).map(drop))?;
        let complete = |column: &Column| {
            let Column { name, kind, .. } = column;
            let values = match given.get(name) {
                Some(values) if values.kind == *kind => values.clone(),
                Some(Values { kind: AttributeType::Integer, keys, .. }) if *kind == AttributeType::Float => {
                    Values::numbers(
                        *kind,
                        keys.iter().map(|&key| float_key(integer_of(key) as f64)).collect(),
                    )
                }
                Some(Values { kind: other, .. }) => {
                    return Err(Error::invalid(format!(
                        "attribute {name:?} holds {kind}, but was given {other}"
                    )));
                }
                None => match earlier.clone().position(|slot| slot.is_none()) {
                    Some(row) => {
                        let row = first + row;
                        return Err(Error::invalid(format!(
                            "row {row} is new, so it needs attribute {name:?}"
                        )));
                    }
                    None => self.values(column, earlier.clone()),
                },
            };
            Ok((name.clone(), values))
        };
        Ok(Attributes { columns: self.list.iter().map(complete).collect::<Result<_>>()? })
    }

    /// The values in `slots`. A `None` gets zero, or no text.
    pub fn read(&self, slots: impl ExactSizeIterator<Item = Option<u32>> + Clone) -> Result<Attributes> {
        check_room(&[slots.len() * self.list.len() * BOOKKEEPING], "the attributes")?;
        let read = |column: &Column| (column.name.clone(), self.values(column, slots.clone()));
        Ok(Attributes { columns: self.list.iter().map(read).collect() })
    }

    fn values(&self, column: &Column, slots: impl Iterator<Item = Option<u32>>) -> Values {
        if !column.kind.is_text() {
            let key = |slot: Option<u32>| slot.map_or(float_key(0.0), |slot| column.keys.get(slot));
            return Values::numbers(column.kind, slots.map(key).collect());
        }
        let texts = |slot: Option<u32>| {
            let codes = slot.map_or(&[][..], |slot| column.codes(slot));
            let blank = (slot.is_none() && column.kind == AttributeType::String).then_some("");
            codes.iter().map(|&code| self.dictionary.text_of(code)).chain(blank)
        };
        Values::texts(column.kind, slots.map(texts))
    }

    /// `attributes` are [complete](Self::completed), and the slots hold nothing.
    ///
    /// # Safety
    /// As [`Table::write`] and [`Table::push`].
    pub unsafe fn write(&mut self, slots: &[u32], attributes: &Attributes) -> Result<()> {
        for (column, (_, values)) in self.list.iter_mut().zip(&attributes.columns) {
            check_room(&[(slots.len() + values.picks.len()) * BOOKKEEPING], "the attributes")?;
            let mut uses = vec![0; values.words.len()];
            values.picks.iter().for_each(|&pick| uses[pick as usize] += 1);
            let codes = self.dictionary.add(&values.words, &uses)?;
            let codes_of =
                |row: usize| values.picks[values.span(row)].iter().map(|&pick| codes[pick as usize]);
            let mut sets = Vec::new();
            let key = |row: usize| match column.kind {
                AttributeType::Integer | AttributeType::Float => values.keys[row],
                AttributeType::String => codes[values.picks[row] as usize],
                AttributeType::Tags => {
                    let place = column.sets.len() + sets.len();
                    sets.push(values.span(row).len() as u64);
                    sets.extend(codes_of(row));
                    place as u64
                }
            };
            let keys = Vec::from_iter((0..slots.len()).map(key));
            // SAFETY: the caller's promise is the same.
            unsafe { column.sets.push(&sets).and_then(|()| column.keys.write(slots, &keys)) }?;
        }
        Ok(())
    }

    /// These, with `count` more slots from `first` on, which hold the [complete](Self::completed) `attributes`.
    ///
    /// # Safety
    /// They have `first` slots, and no longer clone is used again.
    pub unsafe fn extended(&self, first: usize, count: usize, attributes: &Attributes) -> Result<Self> {
        let mut extended = self.clone();
        if !self.list.is_empty() {
            check_room(&[count * BOOKKEEPING], "the attributes")?;
            // SAFETY: no clone reads past its own end.
            unsafe { extended.write(&Vec::from_iter((first as u32..).take(count)), attributes) }?;
        }
        Ok(extended)
    }

    pub fn schema(&self) -> Vec<(String, AttributeType)> {
        self.list.iter().map(|column| (column.name.to_string(), column.kind)).collect()
    }

    /// Lets go of what `slots` hold. They are the newest of the `vacant`.
    pub fn vacate(&mut self, slots: &[u32], vacant: &SlotSet) -> Result<()> {
        for column in self.list.iter_mut().filter(|column| column.kind.is_text()) {
            let codes = Vec::from_iter(slots.iter().flat_map(|&slot| column.codes(slot)).copied());
            if column.kind == AttributeType::Tags {
                column.unused += slots.len() + codes.len();
            }
            self.dictionary.release(codes);
            if 3 * column.unused > column.sets.len() {
                column.pack(vacant)?;
            }
        }
        Ok(())
    }

    /// Slot `order[place]` moves to `place`. None is vacant, and each is named once.
    pub fn in_order(&self, order: &[u32]) -> Result<Self> {
        let mut ordered = self.clone();
        for column in &mut ordered.list {
            let mut keys = Table::zeroed(order.len(), 1)?;
            keys.unshared().par_iter_mut().zip(order).for_each(|(key, &slot)| *key = column.keys.get(slot));
            column.keys = keys;
        }
        Ok(ordered)
    }

    /// As [`Table::detach_around`].
    pub fn detach_around(&mut self, vacant: &SlotSet) -> Result<()> {
        self.list
            .iter_mut()
            .try_for_each(|column| column.keys.detach_around(vacant).and_then(|()| column.sets.detach()))
    }
}
