//! The index loader. No fuzzer would guess a checksum, so each input is given the right ones.

#![no_main]

use libfuzzer_sys::fuzz_target;
use warpwalk::{ErrorKind, Index};
use warpwalk_fuzz::{exercise, on_cpu};

const PREAMBLE: usize = 24;
const COMMIT: usize = 40;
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
    let (start, align) = layout(file[8].into());
    let (preamble, rest) = file.split_at_mut_checked(start)?;
    let (table, sections) = rest.split_at_mut(rest.len().min(count * TABLE_ROW));
    let first = start + table.len();
    let mut end = first;
    for row in table.chunks_exact_mut(TABLE_ROW) {
        let offset = end.next_multiple_of(align);
        end = offset + u32::from_le_bytes(*row[8..].first_chunk()?) as usize;
        row[16..].copy_from_slice(&checksum(sections.get(offset - first..end - first).unwrap_or_default()));
    }
    if start > PREAMBLE {
        // The changes run from the sections to the end.
        preamble[start - 8..start - 4]
            .copy_from_slice(&checksum(sections.get(end - first..).unwrap_or_default()));
        let own = checksum(&preamble[PREAMBLE..start - 4]);
        preamble[start - 4..].copy_from_slice(&own);
    }
    preamble[16..20].copy_from_slice(&checksum(table));
    let own = checksum(&preamble[..20]);
    preamble[20..PREAMBLE].copy_from_slice(&own);
    Some(())
}

/// Where a version's table starts, and what its sections are aligned to.
fn layout(version: u32) -> (usize, usize) {
    if version == 1 { (PREAMBLE, 1) } else { (PREAMBLE + COMMIT, 64) }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// A file of the right shape, with any rows, any graph and any edits.
fn assemble(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.iter().copied().cycle();
    let mut next = || u32::from(bytes.next().unwrap_or(0));
    let version = 1 + next() % 2;
    let len = next() % 64;
    let dim = 1 + next() % 20;
    let element = next() % 4;
    let metric = next() % 3;
    let appended = next() % (len + 1);
    let effort = f32::from_bits(next() << 23);
    let entries: Vec<u32> = (0..len).filter(|_| next() % 8 == 0).collect();
    let removed: Vec<u32> = (0..len).filter(|_| next() > 240).collect();
    let vacant = Vec::from_iter(removed.iter().copied().filter(|_| next() % 2 == 0));
    let head = [len, 0, 0, 0, dim, element, metric, 32, entries.len() as u32, effort.to_bits(), 0, 0];
    let mut edges = Vec::new();
    for slot in 0..len {
        let count = next() % 33;
        let first = next();
        let others = (0..count.min(len)).map(|at| (first + at) % len).filter(|&to| to != slot);
        edges.extend(others.chain([u32::MAX; 32]).take(32));
    }
    let row_bytes = dim * [4, 2, 1, 1][element as usize];
    let rows: Vec<u8> = (0..len * row_bytes).map(|_| next() as u8).collect();

    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let sections = [
        (b"HEAD", words(&head)),
        (b"SUMS", rows.chunks(row_bytes as usize).flat_map(checksum).collect()),
        (b"ROWS", rows),
        (b"IDS ", (0..len.into()).flat_map(u64::to_le_bytes).collect()),
        (b"EDGE", words(&edges)),
        (b"ENTR", words(&entries)),
        (b"GONE", words(&removed)),
        (b"FREE", words(&vacant)),
        (b"GROW", words(&[appended])),
    ];
    let mut file = [&b"WARPWALK"[..], &words(&[version, sections.len() as u32])].concat();
    let (start, align) = layout(version);
    file.resize(start, 0);
    for (tag, bytes) in &sections {
        file.extend([&tag[..], &words(&[1, bytes.len() as u32, 0, 0])].concat());
    }
    for (_, bytes) in sections {
        file.resize(file.len().next_multiple_of(align), 0);
        file.extend(bytes);
    }
    if version > 1 {
        let counts = words(&[file.len() as u32, 0, len, 0, removed.len() as u32]);
        file[PREAMBLE..][..counts.len()].copy_from_slice(&counts);
    }
    file
}
