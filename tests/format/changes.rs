//! Files with attributes, vacant slots and records of changes, and `save_changes`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use warpwalk::{
    AttributeValue, Attributes, BuildOptions, Device, ErrorKind, Index, SearchOptions, Vectors, col,
};

use crate::forgery::Forgery;
use crate::{GOLDEN, VERSION_1, assert_refused, load, load_path, on_cpu};

/// What [`live`] saved. It is never remade.
const LIVE: &[u8] = include_bytes!("../golden/v2_live.warpwalk");

fn attributes(ids: &[u64]) -> Attributes {
    Attributes::new()
        .integers("time", ids.iter().map(|&id| -(id as i64)))
        .floats("score", ids.iter().map(|&id| id as f64 / 4.0))
        .strings("tenant", ids.iter().map(|id| format!("é{}", id % 3)))
        .tags("tags", ids.iter().map(|&id| ["a", "b"].into_iter().take(id as usize % 3)))
}

fn row(id: u64) -> [f32; 2] {
    [id as f32, (id * id % 17) as f32]
}

fn add(index: &Index, ids: impl IntoIterator<Item = u64>) {
    let ids = Vec::from_iter(ids);
    let rows = Vec::from_iter(ids.iter().flat_map(|&id| row(id)));
    index.add_with_attributes(&ids, Vectors::new(&rows, 2).unwrap(), &attributes(&ids)).unwrap();
}

/// Saves ids 10 to 39 with ten slots vacant. Then, in two records, removes id 10 and adds ids 40 and 41.
fn live(path: &Path) -> Index {
    let index =
        Index::build(Vectors::new::<f32>(&[], 2).unwrap(), &BuildOptions::default().device(Device::Cpu))
            .unwrap();
    add(&index, 0..40);
    index.remove(&Vec::from_iter(0..10)).unwrap();
    index.save(path).unwrap();
    index.remove(&[10]).and_then(|_| index.save_changes(path)).unwrap();
    add(&index, 40..42);
    index.save_changes(path).unwrap();
    index
}

fn folder_with(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn word(file: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(file[offset..][..4].try_into().unwrap())
}

fn records(path: &Path) -> u32 {
    word(&fs::read(path).unwrap(), 48)
}

#[track_caller]
fn check_live(index: &Index) {
    index.verify().unwrap();
    assert!(index.ids().unwrap().into_iter().eq(11..42));
    for (id, stored) in (11..).zip(index.get_with_attributes(&Vec::from_iter(11..42)).unwrap()) {
        let stored = stored.unwrap();
        let tags = AttributeValue::Tags(["a", "b"].map(String::from)[..id as usize % 3].to_vec());
        let wanted = [(id as f64 / 4.0).into(), tags, format!("é{}", id % 3).into(), (-(id as i64)).into()];
        assert!(stored.vector == row(id) && stored.attributes.values().eq(&wanted), "{stored:?}");
    }
    let options = SearchOptions::new(2).filter(&(col("tenant").eq("é2") & col("tags").contains("b")));
    assert_eq!(index.search(Vectors::new(&row(41), 2).unwrap(), &options).unwrap().ids(0)[0], 41);
}

#[test]
fn the_golden_file_with_changes_opens_whole() {
    let (_folder, path) = folder_with(LIVE);
    assert_eq!((records(&path), Forgery::of(LIVE).section(b"FREE").bytes.len()), (2, 40));
    for options in [on_cpu(), on_cpu().rows_on_disk(true)] {
        let index = Index::load(&path, &options).unwrap();
        check_live(&index);
        check_live(&load(&index.to_bytes().unwrap()).unwrap());
        assert_eq!(Index::info_of_file(&path, &options).unwrap(), index.info());
    }
}

#[test]
fn changes_cost_what_they_are() {
    let (_folder, path) = folder_with(b"");
    let index = live(&path);
    check_live(&load_path(&path).unwrap());
    let before = fs::read(&path).unwrap();
    index.save_changes(&path).unwrap();
    assert!(fs::read(&path).unwrap() == before, "there was nothing to save");
    index.remove(&[11]).and_then(|_| index.save_changes(&path)).unwrap();
    let after = fs::read(&path).unwrap();
    assert!(after[64..].starts_with(&before[64..]) && after.len() - before.len() < 200);
}

#[test]
fn a_cut_or_a_flip_is_refused() {
    let mut file = LIVE.to_vec();
    let load = |bytes: &[u8]| Index::from_bytes(bytes, &on_cpu()).unwrap_err().kind();
    for at in 0..file.len() {
        assert_eq!(load(&file[..at]), ErrorKind::Corrupt);
        file[at] ^= 1 << (at % 8);
        assert_eq!(load(&file), ErrorKind::Corrupt, "byte {at}");
        file[at] ^= 1 << (at % 8);
    }
    assert_refused(&[LIVE, &[0]].concat(), ErrorKind::Corrupt, "should end after");
}

/// `file`, with words of its commit record replaced, and that record's checksum right.
fn with_commit(file: &[u8], words: &[(usize, u32)]) -> Vec<u8> {
    let mut file = file.to_vec();
    words.iter().for_each(|&(offset, word)| file[offset..][..4].copy_from_slice(&word.to_le_bytes()));
    let crc = crc32fast::hash(&file[24..60]);
    file[60..64].copy_from_slice(&crc.to_le_bytes());
    file
}

#[test]
fn a_writer_that_stops_at_any_byte_leaves_the_old_index_and_the_next_goes_on() {
    let (_folder, path) = folder_with(LIVE);
    Index::update_file(&path, &on_cpu(), |index| index.remove(&[11, 12])).unwrap();
    let change = fs::read(&path).unwrap().split_off(LIVE.len());
    let opened = with_commit(LIVE, &[(52, 1)]);
    for written in 0..=change.len() {
        let index = Index::from_bytes(&[&opened, &change[..written]].concat(), &on_cpu()).unwrap();
        assert_eq!(index.info().len, 31);
    }
    fs::write(&path, [opened, change.repeat(3)].concat()).unwrap();
    Index::update_file(&path, &on_cpu(), |index| index.remove(&[13])).unwrap();
    assert_eq!(
        (load_path(&path).unwrap().ids().unwrap()[..3].to_vec(), records(&path)),
        (vec![11, 12, 14], 3)
    );
}

#[test]
fn right_checksums_do_not_excuse_wrong_changes() {
    let start = Forgery::of(LIVE).seal().len();
    // The first record removes one slot: its head, the slot, its flags and its list.
    let forged = |offset: usize, bytes: &[u8]| {
        let mut file = LIVE.to_vec();
        file[start + offset..][..bytes.len()].copy_from_slice(bytes);
        with_commit(&file, &[(56, crc32fast::hash(&file[start..]))])
    };
    for (file, message) in [
        (forged(0, &u64::MAX.to_le_bytes()), "runs past the end"),
        (forged(8, &u32::MAX.to_le_bytes()), "end too soon"),
        (forged(12, &u32::MAX.to_le_bytes()), "end too soon"),
        (forged(16, &41u32.to_le_bytes()), "leave a gap"),
        (forged(20, &[4]), "end too soon"),
        (forged(20, &[0]), "count different rows"),
        (forged(21, &99u32.to_le_bytes()), "has an edge to 99"),
    ] {
        assert_refused(&file, ErrorKind::Corrupt, message);
    }
}

#[test]
fn right_checksums_do_not_excuse_wrong_attributes() {
    // The strings follow 40 integers and 40 floats, and the first of their words is the blank of a vacant slot.
    let with = |tag, first, words: &[u32]| Forgery::of(LIVE).set(tag, first, words).seal();
    let picks = Forgery::of(LIVE).section(b"ATTR").bytes.len() / 4 - 2;
    for (file, message) in [
        (with(b"COLS", 0, &[4]), "a type is unknown"),
        (with(b"COLS", 1, &[u32::MAX]), "end too soon"),
        (with(b"COLS", 2, &[u32::MAX]), "not UTF-8"),
        (with(b"ATTR", 80, &[u32::MAX, u32::MAX >> 1]), "NaN"),
        (with(b"ATTR", 160, &[u32::MAX]), "in its attributes"),
        (with(b"ATTR", picks, &[u32::MAX]), "is missing"),
        (with(b"FREE", 9, &[40]), "vacant slot 40 is past"),
        (Forgery::new().add(b"FREE", 1, vec![0; 4]).seal(), "slot 0 is vacant, but also live"),
    ] {
        assert_refused(&file, ErrorKind::Corrupt, message);
    }
}

#[test]
fn a_file_that_has_changed_is_a_conflict() {
    let (folder, path) = folder_with(LIVE);
    let [first, second] = [(); 2].map(|()| load_path(&path).unwrap());
    let is_conflict = |index: &Index, path: &Path| {
        let before = fs::read(path).ok();
        index.save_changes(path).is_err_and(|error| error.kind() == ErrorKind::Conflict)
            && fs::read(path).ok() == before
    };
    first.remove(&[11]).and_then(|_| first.save_changes(&path)).unwrap();
    second.remove(&[12]).unwrap();
    assert!(is_conflict(&second, &path));
    for other in [LIVE, GOLDEN, b"no index"] {
        fs::write(&path, other).unwrap();
        assert!(is_conflict(&first, &path));
    }
    let moved = folder.path().join("moved");
    fs::write(&path, LIVE).and_then(|()| fs::rename(&path, &moved)).unwrap();
    assert!(is_conflict(&second, &path));
    second.save_changes(&moved).unwrap();
    assert_eq!((load_path(&moved).unwrap().ids().unwrap()[..2].to_vec(), records(&moved)), (vec![11, 13], 3));
}

#[test]
fn some_changes_take_a_new_file() {
    let queries = Vectors::new(&[1.0f32, 2.0], 2).unwrap();
    type Change<'a> = &'a dyn Fn(&Index, &Path);
    let reasons: [(&[u8], Change); 4] = [
        (VERSION_1, &|index, _| _ = index.remove(&[1000]).unwrap()),
        (LIVE, &|index, _| index.compact().unwrap()),
        (LIVE, &|index, _| _ = index.tune(queries, 1, 0.5).unwrap()),
        (LIVE, &|index, path| {
            fs::hard_link(path, path.with_extension("backup")).map(|()| add(index, [50])).unwrap()
        }),
    ];
    for (file, change) in reasons {
        let (_folder, path) = folder_with(file);
        let (index, inode) = (load_path(&path).unwrap(), fs::metadata(&path).unwrap().ino());
        change(&index, &path);
        index.save_changes(&path).unwrap();
        assert!(
            fs::metadata(&path).unwrap().ino() != inode
                && fs::read(&path).unwrap() == index.to_bytes().unwrap()
        );
    }
}

#[test]
fn a_file_stays_bounded_and_whole_for_readers_under_endless_changes() {
    let (_folder, path) = folder_with(LIVE);
    let index = load_path(&path).unwrap();
    add(&index, 2000..2200);
    index.save_changes(&path).unwrap();
    let inode = fs::metadata(&path).unwrap().ino();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for id in (42..1990).step_by(4) {
                add(&index, id..id + 4);
                index
                    .remove(&Vec::from_iter(id - 31..id - 27))
                    .and_then(|_| index.save_changes(&path))
                    .unwrap();
                assert!(fs::metadata(&path).unwrap().len() < 1_150_000);
                if fs::metadata(&path).unwrap().ino() != inode {
                    return;
                }
            }
            panic!("the file was never rewritten");
        });
        while !writer.is_finished() {
            assert_eq!(load_path(&path).unwrap().info().len, 231);
        }
    });
    assert!(load_path(&path).unwrap().ids().unwrap() == index.ids().unwrap());
}
