//! One write, made in place: it takes rows out, puts rows in, and does its share of the upkeep.

use std::collections::HashMap;
use std::sync::Arc;

use super::history::History;
use super::snapshot::Snapshot;
use super::store::Edit;
use crate::cuda::Incoming;
use crate::graph::{Upkeep, Vacancies};
use crate::search::Selection;
use crate::types::{Attributes, Result, Stage, check_len};
use crate::util::Lives;
use crate::util::sync::ArcSwap;

/// The next snapshot, while it is made. Dropping it changes nothing that the old one reads.
pub(crate) struct Revision<'a> {
    old: &'a Snapshot,
    edit: Edit<'a>,
    /// The slot that each id has got, or `None` if it has lost its own.
    moved: HashMap<u64, Option<u32>>,
    history: History,
    lives: Lives,
    upkeep: Upkeep,
    vacancies: Vacancies,
    /// The rows that were taken out or put in.
    rows: usize,
}

impl<'a> Revision<'a> {
    /// For a write that names that many `rows`.
    ///
    /// # Safety
    /// `old` is the newest snapshot, and no other revision of it is made meanwhile.
    pub unsafe fn begin(old: &'a Snapshot, rows: usize) -> Result<Self> {
        let mut history = old.history.clone();
        history.version += 1;
        let mut lives = old.lives.clone();
        let edit = old.store.edit(rows, history.version, || lives.oldest())?;
        let (upkeep, vacancies) = (old.upkeep.clone(), old.vacancies.clone());
        Ok(Self {
            old,
            edit,
            moved: HashMap::with_capacity(rows),
            history,
            lives,
            upkeep,
            vacancies,
            rows: 0,
        })
    }

    /// `slots` are live, and rise.
    pub fn remove(&mut self, slots: &[u32]) {
        let ids = &self.edit.editor().catalog().ids;
        self.moved.extend(slots.iter().map(|&slot| (ids.get(slot), None)));
        self.edit.remove(slots);
        self.upkeep.note_removed(slots);
        self.history.touched.note(slots, self.history.version);
        self.rows += slots.len();
    }

    /// No live row has one of `ids`, and `attributes` are complete. The graph has two live rows or more.
    pub fn add(
        &mut self,
        ids: &[u64],
        rows: Incoming<'_>,
        attributes: &Attributes,
        stage: Stage<'_>,
    ) -> Result<()> {
        let mut done = 0;
        while done < ids.len() {
            // Rows that come together do not see each other well, so the graph must be much larger than they are.
            let part = done..ids.len().min(done + (self.edit.editor().catalog().live() / 2).max(1));
            let stage = stage.part(part.start as f32 / ids.len() as f32, part.end as f32 / ids.len() as f32);
            done = part.end;
            self.put(&ids[part.clone()], rows.slice(part.start, part.len()), &attributes.slice(part), stage)?;
        }
        self.rows += ids.len();
        Ok(())
    }

    fn put(
        &mut self,
        ids: &[u64],
        rows: Incoming<'_>,
        attributes: &Attributes,
        stage: Stage<'_>,
    ) -> Result<()> {
        let slots = self.free_slots(ids.len())?;
        let latest = self.history.latest_live(self.edit.editor().catalog());
        // SAFETY: writes take turns, and no snapshot that shares this one's memory reads those slots.
        let changed = unsafe {
            self.edit.catalog_mut().fill(&slots, ids, attributes)?;
            self.edit.put(&slots, rows, &latest, stage)?
        };
        self.upkeep.note_added(&slots, &changed);
        self.history.note_filled(&slots);
        self.moved.extend(ids.iter().copied().zip(slots.into_iter().map(Some)));
        Ok(())
    }

    /// Which slots a write gets never depends on its readers. If an old snapshot still reads one, the index moves to
    /// memory of its own. Only without the room for that does it take new slots instead.
    fn free_slots(&mut self, count: usize) -> Result<Vec<u32>> {
        let (end, version) = (self.edit.editor().catalog().len(), self.history.version);
        let mut left = self.vacancies.clone();
        let (slots, unread_from) = left.take(count, end, version);
        if self.lives.oldest() < unread_from {
            if let Err(error) = self.edit.detach(version) {
                error.unless_out_of_memory("using vacant slots beside an old snapshot")?;
                return check_len(end + count).map(|()| (end as u32..).take(count).collect());
            }
            self.lives = Lives::default();
        }
        self.vacancies = left;
        check_len(slots.last().map_or(0, |&last| last as usize + 1)).map(|()| slots)
    }

    /// Its share of the upkeep. If this fails, the revision must be dropped.
    pub fn keep_up(&mut self) -> Result<()> {
        let version = self.history.version;
        let done = self.upkeep.step(self.edit.editor_mut(), self.rows, version)?;
        let catalog = self.edit.catalog_mut();
        let live = catalog.live();
        if !done.vacated.is_empty() {
            catalog.vacate(&done.vacated)?;
            self.history.touched.note(&done.vacated, version);
            self.vacancies.add(done.vacated, version, live);
        }
        if done.stranded.is_empty() || 3 * done.stranded.len() > live {
            return Ok(());
        }
        let ids = Vec::from_iter(done.stranded.iter().map(|&slot| catalog.ids.get(slot)));
        let attributes = catalog.columns.read(done.stranded.iter().copied().map(Some))?;
        let rows = self.edit.fetch(&done.stranded)?;
        self.remove(&done.stranded);
        self.put(&ids, Incoming::Host(rows.view()), &attributes, Stage::unwatched())
    }

    pub fn finish(self) -> Result<Snapshot> {
        let Self { old, edit, moved, mut history, mut lives, upkeep, vacancies, .. } = self;
        let (store, changed) = edit.finish(lives.begin(history.version))?;
        history.touched.note(&changed, history.version);
        let live = Selection::live(store.catalog()).into();
        let id_map = ArcSwap::new(Arc::new(Some(old.id_map()?.with(moved.into_iter().collect()))));
        Ok(Snapshot { live, store, id_map, built_on: old.built_on, history, lives, upkeep, vacancies })
    }
}
