//! The catalog as kernels read it: ids, attributes, and which slots are removed.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::slot_array::SlotArray;
use crate::cuda::kernels::{CopyColumns, DeviceColumn, FilterArgs};
use crate::cuda::runtime::{BuildStream, DeviceBuffer};
use crate::graph::Catalog;
use crate::rows::{Column, Table};
use crate::types::{AttributeType, Result};
use crate::util::SlotSet;

#[derive(Clone, Default)]
pub(crate) struct DeviceCatalog {
    /// The ids, and then each attribute. A build has none until its rows are in order.
    columns: Vec<Mirror>,
    removed: Option<(SlotSet, Arc<DeviceBuffer>)>,
}

#[derive(Clone)]
struct Mirror {
    keys: SlotArray,
    /// With the [`Column::packings`] that they follow.
    sets: Option<(SlotArray, u64)>,
}

impl DeviceCatalog {
    pub fn upload(&mut self, stream: &BuildStream, catalog: &Catalog) -> Result<()> {
        let ids = Mirror { keys: mirrored(stream, &catalog.ids)?, sets: None };
        let attributes = catalog.columns.list.iter().map(|column| Mirror::of(stream, column));
        self.columns = [Ok(ids)].into_iter().chain(attributes).collect::<Result<_>>()?;
        self.set_removed(stream, catalog)
    }

    /// Follows `catalog`, which has changed only in `slots`, or by packing its tags. It uses the scratch.
    pub fn update(&mut self, stream: &BuildStream, catalog: &Catalog, slots: &[u32]) -> Result<()> {
        let attributes = catalog.columns.list.iter().map(|column| (&column.keys, Some(column)));
        for (mirror, (keys, column)) in
            self.columns.iter_mut().zip([(&catalog.ids, None)].into_iter().chain(attributes))
        {
            match (&mut mirror.sets, column) {
                (Some((_, packings)), Some(column)) if *packings != column.packings => {
                    *mirror = Mirror::of(stream, column)?
                }
                (Some((sets, _)), Some(column)) => {
                    let old = sets.len();
                    sets.grow(stream, column.sets.len())?;
                    stream.upload(sets.address_of(old), cast_slice(column.sets.span(old..sets.len())))?;
                }
                _ => {}
            }
            if !slots.is_empty() {
                mirror.keys.grow(stream, keys.len())?;
                mirror.keys.upload(
                    stream,
                    slots,
                    cast_slice(&Vec::from_iter(slots.iter().map(|&slot| keys.get(slot)))),
                )?;
            }
        }
        Ok(())
    }

    /// Only what has changed comes from the host.
    pub fn set_removed(&mut self, stream: &BuildStream, Catalog { removed, .. }: &Catalog) -> Result<()> {
        if removed.is_empty() {
            self.removed = None;
            return Ok(());
        }
        let changed =
            removed.words_since(self.removed.as_ref().map_or(&SlotSet::default(), |(earlier, _)| earlier));
        if changed.is_empty() {
            return Ok(());
        }
        let buffer = stream.alloc(removed.num_words() * size_of::<u64>())?;
        if let Some((_, old)) = &self.removed {
            stream.launch(
                &CopyColumns::bytes(old.address(), buffer.address(), old.len().min(buffer.len())).launch(),
            )?;
        }
        for (first, words) in changed {
            stream.upload(buffer.address() + (first * size_of::<u64>()) as u64, cast_slice(&words))?;
        }
        self.removed = Some((removed.clone(), buffer.into()));
        Ok(())
    }

    pub fn arrays_mut(&mut self) -> impl Iterator<Item = &mut SlotArray> {
        self.columns
            .iter_mut()
            .flat_map(|Mirror { keys, sets }| [keys].into_iter().chain(sets.as_mut().map(|sets| &mut sets.0)))
    }

    pub fn ids(&self) -> u64 {
        self.columns.first().map_or(0, |ids| ids.keys.address())
    }

    pub fn columns(&self) -> Vec<DeviceColumn> {
        let column = |Mirror { keys, sets }: &Mirror| DeviceColumn {
            keys: keys.address(),
            sets: sets.as_ref().map_or(0, |(sets, _)| sets.address()),
        };
        self.columns.iter().map(column).collect()
    }

    /// Lets the live slots pass.
    pub fn live(&self) -> FilterArgs {
        let (removed, bytes) =
            self.removed.as_ref().map_or((0, 0), |(_, words)| (words.address(), words.len()));
        FilterArgs { removed, removed_words: (bytes / size_of::<u32>()) as u32, ..FilterArgs::default() }
    }
}

impl Mirror {
    fn of(stream: &BuildStream, column: &Column) -> Result<Self> {
        let sets =
            (column.kind == AttributeType::Tags).then(|| mirrored(stream, &column.sets)).transpose()?;
        Ok(Self { keys: mirrored(stream, &column.keys)?, sets: sets.map(|sets| (sets, column.packings)) })
    }
}

fn mirrored(stream: &BuildStream, table: &Table<u64>) -> Result<SlotArray> {
    let array = SlotArray::new(stream, table.len(), size_of::<u64>())?;
    stream.upload(array.address(), cast_slice(table.span(0..table.len()))).map(|()| array)
}
