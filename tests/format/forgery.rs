//! Files with any contents, and right checksums.

use crate::GOLDEN;

/// A file taken apart, to be changed and then given right checksums.
pub struct Forgery {
    pub version: u32,
    pub sections: Vec<Section>,
    /// Words of the commit record that are not to be the right ones, each after its number.
    pub commit: Vec<(usize, u32)>,
}

pub struct Section {
    tag: [u8; 4],
    flags: u32,
    pub bytes: Vec<u8>,
    pub claimed_length: Option<u64>,
}

impl Forgery {
    pub fn new() -> Self {
        Self::of(GOLDEN)
    }

    /// Of either version.
    pub fn of(file: &[u8]) -> Self {
        let version = file[8].into();
        let (start, align) = layout(version);
        let table = &file[start..][..usize::from(file[12]) * 20];
        let mut end = start + table.len();
        let sections = table.chunks(20).map(|row| {
            let offset = end.next_multiple_of(align);
            end = offset + u64::from_le_bytes(row[8..16].try_into().unwrap()) as usize;
            let bytes = file[offset..end].to_vec();
            Section { tag: row[..4].try_into().unwrap(), flags: 1, bytes, claimed_length: None }
        });
        Self { version, sections: sections.collect(), commit: Vec::new() }
    }

    /// Gives rows of `row_bytes` their checksums.
    pub fn summed(mut self, row_bytes: usize) -> Self {
        let sums = self.section(b"ROWS").bytes.chunks(row_bytes).flat_map(crc).collect();
        self.section(b"SUMS").bytes = sums;
        self
    }

    pub fn section(&mut self, tag: &[u8; 4]) -> &mut Section {
        self.sections.iter_mut().find(|section| section.tag == *tag).unwrap()
    }

    /// Overwrites 32-bit words of a section, from word `first` on.
    pub fn set(mut self, tag: &[u8; 4], first: usize, words: &[u32]) -> Self {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        self.section(tag).bytes.splice(4 * first..4 * (first + words.len()), bytes);
        self
    }

    pub fn add(mut self, tag: &[u8; 4], flags: u32, bytes: Vec<u8>) -> Self {
        self.sections.insert(2, Section { tag: *tag, flags, bytes, claimed_length: None });
        self
    }

    pub fn seal(&self) -> Vec<u8> {
        let mut table = Vec::new();
        for Section { tag, flags, bytes, claimed_length } in &self.sections {
            let length = claimed_length.unwrap_or(bytes.len() as u64);
            table.extend([&tag[..], &flags.to_le_bytes(), &length.to_le_bytes(), &crc(bytes)].concat());
        }
        let count = self.sections.len() as u32;
        let mut file =
            [&b"WARPWALK"[..], &self.version.to_le_bytes(), &count.to_le_bytes(), &crc(&table)].concat();
        file.extend(crc(&file));
        let (start, align) = layout(self.version);
        file.resize(start, 0);
        file.extend(table);
        for section in &self.sections {
            file.resize(file.len().next_multiple_of(align), 0);
            file.extend(&section.bytes);
        }
        if self.version > 1 {
            let bytes = |tag: &[u8; 4]| self.sections.iter().find(|it| it.tag == *tag).map(|it| &it.bytes);
            let slots = bytes(b"HEAD").map_or(0, |head| u32::from_le_bytes(head[..4].try_into().unwrap()));
            let removed = bytes(b"GONE").map_or(0, |gone| gone.len() as u32 / 4);
            let mut words = [file.len() as u32, 0, slots, 0, removed, 0, 0, 0, 0];
            self.commit.iter().for_each(|&(at, word)| words[at] = word);
            let record = Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes));
            file[24..start].copy_from_slice(&[&record[..], &crc(&record)].concat());
        }
        file
    }
}

/// Where a version's table starts, and what its sections are aligned to.
fn layout(version: u32) -> (usize, usize) {
    if version == 1 { (24, 1) } else { (64, 64) }
}

fn crc(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}
