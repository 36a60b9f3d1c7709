//! What a caller may choose when searching.

use std::mem::MaybeUninit;

use crate::arguments::{array, given, make};
use crate::error::{Error, Result, free, guard};
use crate::filter::Filter;

/// What a search should find, and how hard it should try. It is the search that checks their ranges.
pub struct SearchOptions {
    pub k: usize,
    pub inner: warpwalk::SearchOptions,
}

fn change(
    options: Option<&mut SearchOptions>,
    set: impl FnOnce(warpwalk::SearchOptions) -> warpwalk::SearchOptions,
) -> Result<()> {
    let options = given(options, "options")?;
    options.inner = set(options.inner.clone());
    Ok(())
}

/// Makes options that find the `k` nearest rows.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_search_options_new(
    k: usize,
    out: Option<&mut MaybeUninit<*mut SearchOptions>>,
) -> Option<Box<Error>> {
    make(out, || Ok(SearchOptions { k, inner: warpwalk::SearchOptions::new(k) }))
}

/// The share of the true neighbours to find: from 0.5 to 1, where 1 is an exact search. The default is 0.95,
/// unless the index was tuned.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_search_options_set_recall(
    options: Option<&mut SearchOptions>,
    recall: f64,
) -> Option<Box<Error>> {
    guard(|| change(options, |options| options.recall(recall)))
}

/// In place of a recall: the same work for every query. It is above 0, and 1 suits easy data.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_search_options_set_effort(
    options: Option<&mut SearchOptions>,
    effort: f32,
) -> Option<Box<Error>> {
    guard(|| change(options, |options| options.effort(effort)))
}

/// Returns only rows that `filter` allows, in place of any filter given before.
#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_search_options_set_filter(
    options: Option<&mut SearchOptions>,
    filter: Option<&Filter>,
) -> Option<Box<Error>> {
    guard(|| {
        let Filter(filter) = given(filter, "filter")?;
        change(options, |options| options.filter(filter))
    })
}

/// Gives each query its own filter, in place of any given before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpwalk_search_options_set_filter_each(
    options: Option<&mut SearchOptions>,
    filters: *const Option<&Filter>,
    count: usize,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the header's contract.
        let filters = unsafe { array(filters, count, "filters") }?.iter().enumerate();
        let filters =
            filters.map(|(at, &filter)| Ok(given(filter, format_args!("filters[{at}]"))?.0.clone()));
        let filters = filters.collect::<Result<Vec<_>>>()?;
        change(options, |options| options.filter_each(&filters))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn warpwalk_search_options_free(options: Option<Box<SearchOptions>>) {
    free(options);
}
