//! The sections that record writes and tuning, and what `verify` finds in a file that loads.

use warpwalk::{ErrorKind, Plan, SearchOptions, Vectors};

use crate::forgery::Forgery;
use crate::{GOLDEN, assert_refused, load};

/// The golden file after id 1033 was moved to `[50, 0, 0]`, id 7 added at `[10, 3.5, -4]`, id 1030 removed,
/// and the effort tuned, in each version. They are never remade.
const EDITED: [&[u8]; 2] =
    [include_bytes!("../golden/v1_edited.warpwalk"), include_bytes!("../golden/v2_edited.warpwalk")];

fn words(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn with_removed(slots: impl IntoIterator<Item = u32>) -> Forgery {
    Forgery::new().add(b"GONE", 1, words(slots))
}

#[test]
fn the_edited_golden_files_still_load() {
    EDITED.into_iter().for_each(check_edited);
}

fn check_edited(file: &[u8]) {
    let index = load(file).unwrap();
    assert_eq!((index.info().len, index.info().removed, index.info().effort), (40, 2, 1.0 / 64.0));
    assert_eq!(index.get(&[1030, 1033]).unwrap(), [None, Some(vec![50.0, 0.0, 0.0])]);
    for plan in [Plan::Graph, Plan::Exact] {
        let options = SearchOptions::new(2).plan(plan).effort(1.0);
        let found = index.search(Vectors::new(&[10.0f32, 3.5, -5.0], 3).unwrap(), &options).unwrap();
        assert_eq!((found.ids(0), found.distances(0)), (&[7, 1027][..], &[1.0, 3.5][..]));
    }
    assert!(index.to_bytes().unwrap() == EDITED[1]);
    let mut parts = Forgery::of(file);
    assert_eq!([b"GONE", b"GROW", b"TUNE"].map(|tag| parts.section(tag).bytes.len()), [8, 4, 0]);
    assert_eq!(parts.section(b"GROW").bytes, words([2]));
}

#[test]
fn a_tuned_effort_outlasts_a_save_and_then_a_rebuild() {
    let index = load(GOLDEN).unwrap();
    let effort = index.tune(Vectors::new(&[1.0f32, 2.0, 3.0], 3).unwrap(), 5, 0.5).unwrap().effort;
    let untuned = Forgery::new().set(b"HEAD", 9, &[effort.to_bits()]).seal();
    for (file, kept) in [(index.to_bytes().unwrap(), true), (untuned, false)] {
        let index = load(&file).unwrap();
        index.remove(&[1000]).and_then(|_| index.compact()).unwrap();
        assert_eq!(index.info().effort == effort, kept);
    }
}

#[test]
fn only_a_removed_slot_may_share_its_id() {
    let thrice = |removed: &[u32]| with_removed(removed.to_vec()).set(b"IDS ", 2, &[5, 0, 5, 0, 5, 0]).seal();
    for removed in [[1, 2], [1, 3], [2, 3]] {
        let index = load(&thrice(&removed)).unwrap();
        assert_eq!((index.info().len, index.info().removed, index.ids().unwrap()[0]), (38, 2, 5));
    }
    assert_refused(&thrice(&[0, 2]), ErrorKind::Corrupt, "slot 3 repeats id 5 of slot 1");
}

#[test]
fn a_file_whose_every_slot_is_removed_is_an_empty_index() {
    let index = load(&with_removed(0..40).seal()).unwrap();
    let found = index.search(Vectors::new(&[0u8; 3], 3).unwrap(), &SearchOptions::new(3)).unwrap();
    assert_eq!((index.info().len, found.ids(0)), (0, &[][..]));
}

#[test]
fn wrong_edits_are_refused() {
    let with = |tag, bytes| Forgery::new().add(tag, 1, bytes);
    let mut huge = with_removed([1]);
    huge.section(b"GONE").claimed_length = Some(1 << 45);
    let cases = [
        (with_removed([3, 40]), "removed slot 40 is past the 40 slots"),
        (with_removed([3, 3]), "removed slot 3 follows 3"),
        (with_removed([u32::MAX, 3]), "not in rising order"),
        (with_removed(0..41), "section GONE has 164 bytes"),
        (with(b"GONE", vec![0; 5]), "section GONE has 5 bytes"),
        (huge, "cut short"),
        (with(b"GROW", words([41])), "41 of its 40 slots were added"),
        (with(b"GROW", Vec::new()), "section GROW has 0 bytes"),
        (with(b"TUNE", vec![1]), "section TUNE has 1 bytes"),
    ];
    for (forgery, message) in cases {
        assert_refused(&forgery.seal(), ErrorKind::Corrupt, message);
    }
}

#[test]
fn verify_finds_a_live_row_that_no_path_leads_to() {
    // One path from the entries 0, 1 and 2 through the slots up to 37, and slot 38 leads to 39.
    let broken = |removed: &[u32]| {
        let mut forgery = with_removed(removed.to_vec()).set(b"ENTR", 0, &[0, 1, 2]);
        let next = |slot: u32| if slot == 37 || slot == 39 { u32::MAX } else { slot + 1 };
        let lists = (0..40).flat_map(|slot| [next(slot)].into_iter().chain([u32::MAX; 31]));
        forgery.section(b"EDGE").bytes = words(lists);
        load(&forgery.set(b"IDS ", 2 * 38, &[77, 0, 88, 0]).seal()).unwrap().verify()
    };
    for (removed, fault) in [(&[][..], "2 of its rows, such as the one with id 77"), (&[38], "id 88")] {
        let error = broken(removed).unwrap_err();
        assert!(error.kind() == ErrorKind::Corrupt && error.to_string().contains(fault), "{error}");
    }
    broken(&[20, 38, 39]).unwrap();
}
