//! Files with any contents, and right checksums.

use crate::GOLDEN;

/// A file taken apart, to be changed and then given right checksums.
pub struct Forgery {
    pub version: u32,
    pub sections: Vec<Section>,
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

    pub fn of(file: &[u8]) -> Self {
        let (table, mut rest) = file[24..].split_at(usize::from(file[12]) * 20);
        let sections = table.chunks(20).map(|row| {
            let length = u64::from_le_bytes(row[8..16].try_into().unwrap());
            let bytes = rest.split_off(..length as usize).unwrap().to_vec();
            Section { tag: row[..4].try_into().unwrap(), flags: 1, bytes, claimed_length: None }
        });
        Self { version: 1, sections: sections.collect() }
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
        let crc = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
        let mut table = Vec::new();
        for Section { tag, flags, bytes, claimed_length } in &self.sections {
            let length = claimed_length.unwrap_or(bytes.len() as u64);
            table.extend([&tag[..], &flags.to_le_bytes(), &length.to_le_bytes(), &crc(bytes)].concat());
        }
        let count = self.sections.len() as u32;
        let mut file =
            [&b"WARPWALK"[..], &self.version.to_le_bytes(), &count.to_le_bytes(), &crc(&table)].concat();
        file.extend(crc(&file));
        file.extend(table);
        file.extend(self.sections.iter().flat_map(|section| &section.bytes));
        file
    }
}
