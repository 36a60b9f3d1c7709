//! Columns whose names differ only in a number, such as `d0`, `d1` and so on.

use std::collections::BTreeMap;

/// What comes before the number that ends a name such as `dim_12`.
pub fn stem(name: &str) -> Option<&str> {
    Some(name.trim_end_matches(|c: char| c.is_ascii_digit())).filter(|stem| stem.len() < name.len())
}

/// The stem that the most names share, if any two do.
pub fn commonest_stem<'a>(names: impl Iterator<Item = &'a String>) -> Option<&'a str> {
    let mut counts = BTreeMap::new();
    names.filter_map(|name| stem(name)).for_each(|stem| *counts.entry(stem).or_insert(0) += 1);
    counts.into_iter().filter(|&(_, count)| count > 1).max_by_key(|&(_, count)| count).map(|(stem, _)| stem)
}

/// The places of `names`, with each series sorted by its numbers among the places that it takes up.
pub fn order(names: &[String]) -> Vec<usize> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (at, name) in names.iter().enumerate() {
        if let Some((pattern, number)) = split(name) {
            members.entry(pattern).or_default().push((number, at));
        }
    }
    let mut order = Vec::from_iter(0..names.len());
    for found in members.into_values() {
        let mut sorted = found.clone();
        sorted.sort_unstable();
        found.into_iter().zip(sorted).for_each(|((_, to), (_, from))| order[to] = from);
    }
    order
}

/// Whether the names are all of one series, so that their order in the file does not matter.
pub fn is_one<'a>(names: impl Iterator<Item = &'a String>) -> bool {
    let patterns = Vec::from_iter(names.map(|name| split(name).map(|(pattern, _)| pattern)));
    patterns.windows(2).all(|pair| pair[0].is_some() && pair[0] == pair[1])
}

/// A name such as `Emb[12]` with its last number masked, and that number.
fn split(name: &str) -> Option<(String, u64)> {
    let (numbered, after) = name.split_at(name.rfind(|c: char| c.is_ascii_digit())? + 1);
    let before = stem(numbered)?;
    Some((format!("{before}#{after}").to_lowercase(), numbered[before.len()..].parse().ok()?))
}
