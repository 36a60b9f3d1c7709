//! The index file, damaged by accident and forged on purpose. The layout here follows `docs/format.md`.

mod changes;
mod edits;
mod forgery;
mod saving;

use std::fs;
use std::io::Write;
use std::path::Path;

use warpwalk::{Device, ErrorKind, Index, LoadOptions, Result};

use crate::forgery::Forgery;

/// The same 40 rows of 3 `f32`, in each version. They are never remade.
const GOLDEN: &[u8] = include_bytes!("../golden/v2.warpwalk");
const VERSION_1: &[u8] = include_bytes!("../golden/v1.warpwalk");

fn on_cpu() -> LoadOptions {
    LoadOptions::new().device(Device::Cpu)
}

fn load_path(path: impl AsRef<Path>) -> Result<Index> {
    Index::load(path, &on_cpu())
}

/// Loads `bytes` from a file, and checks that they fare the same from memory.
fn load(bytes: &[u8]) -> Result<Index> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let from_file = load_path(&file);
    let name = file.path().to_str().unwrap();
    let outcome = |loaded: &Result<Index>| match loaded {
        Ok(index) => Ok(index.info()),
        Err(error) => Err((error.kind(), error.to_string().replace(name, "the buffer"))),
    };
    assert_eq!(outcome(&Index::from_bytes(bytes, &on_cpu())), outcome(&from_file));
    from_file
}

#[track_caller]
fn assert_refused(bytes: &[u8], kind: ErrorKind, message: &str) {
    let error = load(bytes).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(message), "{error:?} lacks {message:?}");
}

#[test]
fn the_writer_keeps_to_the_documented_layout() {
    assert_eq!(Forgery::new().seal(), GOLDEN);
    let file = tempfile::NamedTempFile::new().unwrap();
    load(GOLDEN).unwrap().save(&file).unwrap();
    assert_eq!(fs::read(&file).unwrap(), GOLDEN);
    assert_eq!(load(GOLDEN).unwrap().to_bytes().unwrap(), GOLDEN);
}

#[test]
fn version_1_opens_whole() {
    assert_eq!(Forgery::of(VERSION_1).seal(), VERSION_1);
    assert_eq!(load(VERSION_1).unwrap().to_bytes().unwrap(), GOLDEN);
    let mut new = Forgery::new();
    for tag in [b"HEAD", b"ROWS", b"IDS ", b"EDGE", b"ENTR"] {
        assert_eq!(Forgery::of(VERSION_1).section(tag).bytes, new.section(tag).bytes);
    }
    assert_eq!(new.summed(12).seal(), GOLDEN);
}

#[test]
fn a_cut_at_any_length_is_refused() {
    for file in [VERSION_1, GOLDEN] {
        for length in 0..file.len() {
            let message = if length < 8 { "is not a warpwalk index" } else { "cut short" };
            assert_refused(&file[..length], ErrorKind::Corrupt, message);
        }
        assert_refused(&[file, &[0]].concat(), ErrorKind::Corrupt, "should end after");
    }
}

#[test]
fn a_flip_in_any_byte_is_refused() {
    for file in [VERSION_1, GOLDEN] {
        let mut file = Forgery::of(file).add(b"note", 0, b"skipped, yet checked".to_vec()).seal();
        for at in 0..file.len() {
            file[at] ^= 1 << (at % 8);
            let message = if at < 8 { "is not a warpwalk index" } else { "checksum" };
            assert_refused(&file, ErrorKind::Corrupt, message);
            file[at] ^= 1 << (at % 8);
        }
        assert_eq!(load(&file).unwrap().info().len, 40);
    }
}

#[test]
fn the_commit_record_says_what_counts() {
    let with = |commit: &[(usize, u32)]| Forgery { commit: commit.to_vec(), ..Forgery::new() }.seal();
    assert_refused(&with(&[(0, 100)]), ErrorKind::Corrupt, "should end after");
    assert_refused(&with(&[(2, 39)]), ErrorKind::Corrupt, "count different rows");
    assert_refused(&with(&[(4, 1)]), ErrorKind::Corrupt, "count different rows");
    assert_refused(&with(&[(6, 1)]), ErrorKind::Corrupt, "changes fail their checksum");
    let torn = [&with(&[(7, 1)])[..], b"half of a change"].concat();
    assert_eq!(load(&torn).unwrap().to_bytes().unwrap(), GOLDEN);
}

#[test]
fn the_info_of_a_file_comes_from_its_head_alone() {
    for golden in [VERSION_1, GOLDEN] {
        let mut bytes = golden.to_vec();
        bytes[golden.len() / 2] ^= 1;
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &bytes).unwrap();
        assert_eq!(Index::info_of_file(&file, &on_cpu()).unwrap(), load(golden).unwrap().info());
        fs::write(&file, &bytes[..golden.len() - 1]).unwrap();
        assert_eq!(Index::info_of_file(&file, &on_cpu()).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn sections_of_several_megabytes_are_summed_whole() {
    let len = 9000;
    let mut forgery = Forgery::new().set(b"HEAD", 0, &[len]).set(b"HEAD", 4, &[75]);
    forgery.section(b"ROWS").bytes = (0..len * 75).flat_map(|i| (i as f32).to_le_bytes()).collect();
    forgery.section(b"IDS ").bytes = (0..u64::from(len)).flat_map(u64::to_le_bytes).collect();
    forgery.section(b"EDGE").bytes = vec![0xff; len as usize * 128];
    let forgery = forgery.summed(300);
    let file = tempfile::NamedTempFile::new().unwrap();
    load(&forgery.seal()).unwrap().save(&file).unwrap();
    assert!(fs::read(&file).unwrap() == forgery.seal());

    let mut bytes = forgery.add(b"note", 0, vec![7; 2_500_000]).seal();
    load(&bytes).unwrap();
    for (at, section) in [(2_400_000, "section note"), (5_000_000, "section ROWS")] {
        bytes[at] ^= 1;
        assert_refused(&bytes, ErrorKind::Corrupt, section);
        bytes[at] ^= 1;
    }
}

#[test]
fn a_newer_file_asks_for_an_upgrade() {
    let newer = Forgery { version: 3, ..Forgery::new() };
    assert_refused(&newer.seal(), ErrorKind::InvalidInput, "newer warpwalk (its format is version 3");
    let newer = Forgery::new().add(b"LIVE", 1, vec![0; 5]);
    assert_refused(&newer.seal(), ErrorKind::InvalidInput, "newer warpwalk (it needs section LIVE)");
}

#[test]
fn right_checksums_do_not_excuse_wrong_contents() {
    const NONE: u32 = u32::MAX;
    let cases: &[(&[u8; 4], usize, &[u32], &str)] = &[
        (b"HEAD", 0, &[41], "section ROWS has 480 bytes, but should have 492"),
        (b"HEAD", 0, &[NONE, NONE], "rows, past the limit"),
        // These 64 TiB would abort the process if they were allocated before the check.
        (b"HEAD", 0, &[i32::MAX as u32, 0, 0, 0, 8192], "section ROWS has 480 bytes"),
        (b"HEAD", 4, &[0], "the dimension is 0"),
        (b"HEAD", 4, &[8193], "the dimension is 8193"),
        (b"HEAD", 5, &[6], "element type 6"),
        (b"HEAD", 5, &[5], "its rows are 3 bits under"),
        (b"HEAD", 6, &[3], "metric 3"),
        (b"HEAD", 7, &[64], "the degree is 64"),
        (b"HEAD", 8, &[16_385], "16385 entries"),
        (b"HEAD", 10, &[2], "back end 2"),
        (b"HEAD", 9, &[0], "the effort is 0"),
        (b"HEAD", 9, &[f32::NAN.to_bits()], "the effort is NaN"),
        (b"ROWS", 7, &[f32::NAN.to_bits()], "slot 2 has NaN in column 1"),
        (b"ROWS", 119, &[1e30f32.to_bits()], "slot 39 has 1e30"),
        (b"SUMS", 9, &[0], "the row in slot 9 fails its checksum"),
        (b"IDS ", 2, &[5, 0, 5, 0], "slot 2 repeats id 5 of slot 1"),
        (b"EDGE", 39 * 32, &[40], "slot 39 has an edge to 40, past the 40 slots"),
        (b"EDGE", 32, &[1], "slot 1 has an edge to itself"),
        (b"EDGE", 0, &[7, 7], "slot 0 has two edges to 7"),
        (b"EDGE", 0, &[NONE, 7], "slot 0 has an edge after the end"),
        (b"ENTR", 0, &[0, 1, 40], "entry 40 is past the 40 slots"),
        (b"ENTR", 0, &[99, 1, 2], "not in rising order"),
        (b"ENTR", 0, &[1, 1, 2], "not in rising order"),
    ];
    for &(tag, first, words, message) in cases {
        assert_refused(&Forgery::new().set(tag, first, words).seal(), ErrorKind::Corrupt, message);
    }
    let mut forgery = Forgery::new().set(b"HEAD", 8, &[0]);
    forgery.section(b"ENTR").bytes.clear();
    assert_refused(&forgery.seal(), ErrorKind::Corrupt, "no entry");
}

#[test]
fn a_wrong_table_is_refused() {
    for length in [1 << 45, u64::MAX] {
        let mut forgery = Forgery::new();
        forgery.section(b"ROWS").claimed_length = Some(length);
        assert_refused(&forgery.seal(), ErrorKind::Corrupt, "cut short");
    }
    assert_refused(
        &Forgery::new().add(b"EDGE", 1, Vec::new()).seal(),
        ErrorKind::Corrupt,
        "EDGE comes twice",
    );
    let crowded =
        (0..1019u32).fold(Forgery::new(), |forgery, i| forgery.add(&i.to_le_bytes(), 0, Vec::new()));
    assert_refused(&crowded.seal(), ErrorKind::Corrupt, "1025 sections");
    for (at, tag) in ["HEAD", "ENTR", "ROWS", "SUMS", "IDS ", "EDGE"].into_iter().enumerate() {
        let mut forgery = Forgery::new();
        forgery.sections.remove(at);
        assert_refused(&forgery.seal(), ErrorKind::Corrupt, &format!("{tag} is missing"));
    }
}

#[test]
fn an_untuned_file_gets_the_default_recall_whatever_effort_it_holds() {
    let info = load(&Forgery::new().set(b"HEAD", 9, &[2.5f32.to_bits()]).seal()).unwrap().info();
    assert_eq!((info.recall, info.effort), (Some(0.95), 1.0));
}
