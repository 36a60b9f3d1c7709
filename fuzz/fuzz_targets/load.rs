//! The index loader. No fuzzer would guess a checksum, so each input is given the right ones.

#![no_main]

use libfuzzer_sys::fuzz_target;
use warpwalk::{ErrorKind, Index};
use warpwalk_fuzz::{exercise, on_cpu};

const PREAMBLE: usize = 24;
const TABLE_ROW: usize = 20;

fuzz_target!(|input: &[u8]| {
    // Few mutations of a file keep its sizes in step, so other inputs choose the parts of one that does.
    let mut file = if input.starts_with(b"WARPWALK") { input.to_vec() } else { assemble(input) };
    seal(&mut file);
    match Index::from_bytes(&file, &on_cpu()) {
        Ok(index) => exercise(&index),
        Err(error) => assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::InvalidInput)),
    }
});

/// Writes as many checksums as the file has room for.
fn seal(file: &mut [u8]) -> Option<()> {
    let count = u32::from_le_bytes(*file.get(12..PREAMBLE)?.first_chunk()?) as usize;
    let (preamble, rest) = file.split_at_mut(PREAMBLE);
    let (table, sections) = rest.split_at_mut(rest.len().min(count * TABLE_ROW));
    let mut sections = &*sections;
    for row in table.chunks_exact_mut(TABLE_ROW) {
        let length = usize::from_le_bytes(*row[8..].first_chunk()?);
        row[16..].copy_from_slice(&checksum(sections.split_off(..length).unwrap_or_default()));
    }
    preamble[16..20].copy_from_slice(&checksum(table));
    let own = checksum(&preamble[..20]);
    preamble[20..].copy_from_slice(&own);
    Some(())
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// A file of the right shape, with any rows, any graph and any edits.
fn assemble(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.iter().copied().cycle();
    let mut next = || u32::from(bytes.next().unwrap_or(0));
    let len = next() % 64;
    let dim = 1 + next() % 20;
    let element = next() % 4;
    let metric = next() % 3;
    let appended = next() % (len + 1);
    let effort = f32::from_bits(next() << 23);
    let entries: Vec<u32> = (0..len).filter(|_| next() % 8 == 0).collect();
    let removed: Vec<u32> = (0..len).filter(|_| next() > 240).collect();
    let head = [len, 0, 0, 0, dim, element, metric, 32, entries.len() as u32, effort.to_bits(), 0, 0];
    let mut edges = Vec::new();
    for slot in 0..len {
        let count = next() % 33;
        let first = next();
        let others = (0..count.min(len)).map(|at| (first + at) % len).filter(|&to| to != slot);
        edges.extend(others.chain([u32::MAX; 32]).take(32));
    }
    let rows = (0..len * dim * [4, 2, 1, 1][element as usize]).map(|_| next() as u8).collect();

    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let sections = [
        (b"HEAD", words(&head)),
        (b"ROWS", rows),
        (b"IDS ", (0..len.into()).flat_map(u64::to_le_bytes).collect()),
        (b"EDGE", words(&edges)),
        (b"ENTR", words(&entries)),
        (b"GONE", words(&removed)),
        (b"GROW", words(&[appended])),
    ];
    let mut file = [&b"WARPWALK"[..], &words(&[1, sections.len() as u32, 0, 0])].concat();
    for (tag, bytes) in &sections {
        file.extend([&tag[..], &words(&[1, bytes.len() as u32, 0, 0])].concat());
    }
    file.extend(sections.into_iter().flat_map(|(_, bytes)| bytes));
    file
}
