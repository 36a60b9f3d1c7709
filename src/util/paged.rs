//! An endless array whose clones share every page that neither has changed.

use std::sync::Arc;

/// A place that was never set holds the default.
#[derive(Clone, Default)]
pub(crate) struct Paged<T, const PAGE: usize = 1024> {
    pages: Vec<Option<Arc<[T; PAGE]>>>,
}

impl<T: Clone + Default, const PAGE: usize> Paged<T, PAGE> {
    /// `None` stands for the default too.
    #[inline(always)]
    pub fn at(&self, place: usize) -> Option<&T> {
        self.pages.get(place / PAGE)?.as_ref().map(|page| &page[place % PAGE])
    }

    #[inline(always)]
    pub fn get(&self, place: usize) -> T {
        self.at(place).cloned().unwrap_or_default()
    }

    pub fn at_mut(&mut self, place: usize) -> &mut T {
        &mut self.page_mut(place / PAGE)[place % PAGE]
    }

    /// The places from `first` on that may have been set, each with its value.
    pub fn iter_from(&self, first: usize) -> impl Iterator<Item = (usize, &T)> {
        let pages = self.pages.iter().enumerate().skip(first / PAGE);
        pages.filter_map(|(at, page)| Some((at * PAGE, page.as_deref()?))).flat_map(move |(start, page)| {
            let skipped = first.saturating_sub(start);
            (start + skipped..).zip(&page[skipped..])
        })
    }

    /// Each page up to the last that was set, or `None` for one of defaults.
    pub fn pages(&self) -> impl ExactSizeIterator<Item = Option<&[T; PAGE]>> {
        self.pages.iter().map(Option::as_deref)
    }

    /// Finding out whether a page is shared takes far longer than changing one place in it.
    pub fn page_mut(&mut self, page: usize) -> &mut [T; PAGE] {
        if page >= self.pages.len() {
            self.pages.resize(page + 1, None);
        }
        Arc::make_mut(self.pages[page].get_or_insert_with(|| Arc::new(std::array::from_fn(|_| T::default()))))
    }
}
