//! The command line's own parsers: any bytes are refused, or give whole rows with an id for each.

#![no_main]

/// The command line has no library to link to. These modules need none of its heavy dependencies.
#[allow(dead_code)]
#[path = "../../cli/src/readers"]
mod readers {
    pub mod attributes;
    pub mod batches;
    pub mod bin;
    pub mod choice;
    pub mod ids;
    pub mod jsonl;
    pub mod lines;
    pub mod matrix;
    pub mod npy;
    pub mod packed;
    pub mod table;
    pub mod thousands;
    pub mod vecs;
    pub mod wanted;
}

use readers::attributes::Schema;
use readers::choice::{Choice, IdChoice};
use readers::packed::{Scalar, Source};
use readers::{bin, jsonl, npy, table, vecs};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let source = || Source::Memory(bytes.to_vec());
    let arrays = [npy::open(source()), vecs::open(source(), Scalar::U8), bin::open(source(), Scalar::F32)];
    for array in arrays.into_iter().chain([bin::open_truth(source())]).flatten() {
        let _ = array.ids();
        let Ok(mut batches) = array.batches() else { continue };
        let mut spare = None;
        while batches.done < batches.rows
            && let Ok(matrix) = batches.next(bytes.len() / 16 + 1, spare.take())
        {
            assert_eq!(matrix.vectors().map(|vectors| vectors.len()).ok(), Some(matrix.rows));
            spare = Some(matrix);
        }
    }

    // What follows a NUL stands for `--column`, and what follows more for `--id-column` and `--attributes`.
    let text = String::from_utf8_lossy(bytes);
    let mut parts = text.split('\0');
    let text = parts.next().unwrap_or_default();
    let column = parts.next().filter(|name| !name.is_empty());
    let ids = parts.next().filter(|name| !name.is_empty()).map_or(IdChoice::Usual, IdChoice::Named);
    let attributes = &Vec::from_iter(parts.filter_map(|part| part.parse().ok()));
    let choice = Choice { column, ids, attributes, queries: false };
    let _ = table::check_header(text, &choice);
    if let Ok(list) = table::IdList::new(text)
        && let Ok(ids) = list.distinct()
    {
        assert_eq!(list.all().ok(), Some(ids));
    }
    for rows in [table::parse(text, &choice), jsonl::parse(text, &choice)].into_iter().flatten() {
        assert_eq!(rows.matrix.bytes().len(), 4 * rows.matrix.rows * rows.matrix.dim);
        let _ = Schema::new(attributes, &[]).convert(&rows.attributes, 0);
        assert!(rows.ids.is_none_or(|ids| ids.len() == rows.matrix.rows));
    }
});
