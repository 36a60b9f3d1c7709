//! Files that cuVS wrote, and its other versions' layouts, made by splicing those.

use std::ops::Range;

use warpwalk::{ElementType, ErrorKind, Metric};

use crate::refusals::assert_refused;
use crate::support::oracle::Oracle;
use crate::{ROWS, check, fixture, import, rows_and_queries};

/// The bytes of an NPY record of one `u32`, and of its header.
const WORD: usize = 132;
const HEADER: usize = 128;

/// Where the records of `u8_l2_degree16.cagra` start.
const VERSION: usize = 4;
const LEN: usize = VERSION + WORD;
const DIM: usize = LEN + WORD;
const METRIC: usize = DIM + 2 * WORD;
const GRAPH: usize = METRIC + WORD;
const PARTS: usize = GRAPH + HEADER + ROWS * 16 * 4;
const KIND_OF_ROWS: usize = PARTS + WORD;

struct Spliced(Vec<u8>);

impl Spliced {
    fn new() -> Self {
        Self(fixture("u8_l2_degree16.cagra"))
    }

    /// Sets the first value of the record at `start`.
    fn set(mut self, start: usize, value: u32) -> Self {
        self.0[start + HEADER..][..4].copy_from_slice(&value.to_le_bytes());
        self
    }

    /// Puts a record in the place of `bytes`.
    fn put(mut self, bytes: Range<usize>, kind: &str, shape: &str, data: &[u8]) -> Self {
        let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape})}}");
        self.0.splice(
            bytes,
            [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat(),
        );
        self
    }
}

#[test]
fn cuvss_files_keep_their_rows_and_metric() {
    let (rows, queries) = rows_and_queries();
    let files = [
        ("f32_l2_degree64.cagra", None, Metric::SquaredL2, ElementType::F32),
        ("u8_l2_degree16.cagra", Some(Metric::SquaredL2), Metric::SquaredL2, ElementType::U8),
        ("f32_ip_degree32.cagra", None, Metric::InnerProduct, ElementType::F32),
        ("cuvs_ip.hnsw", Some(Metric::InnerProduct), Metric::InnerProduct, ElementType::F32),
    ];
    for (name, given, metric, element) in files {
        let index = import(&fixture(name), given).unwrap();
        assert_eq!((index.info().len, index.info().metric, index.info().element), (ROWS, metric, element));
        assert_eq!(index.get(&[299]).unwrap(), [Some(rows.row(299).to_vec())]);
        check(&index, &Oracle::new(metric, &rows, &queries), &queries);
    }
}

#[test]
fn versions_4_and_6_give_the_same_index() {
    let fourth = Spliced::new().set(VERSION, 4).put(PARTS..KIND_OF_ROWS, "|u1", "", &[1]);
    let sixth = Spliced::new().set(VERSION, 6).put(LEN..LEN, "<u4", "", &[1, 0, 0, 0]);
    let [fourth, fifth, sixth] =
        [fourth, Spliced::new(), sixth].map(|file| import(&file.0, None).unwrap().to_bytes().unwrap());
    assert!(fourth == fifth && sixth == fifth);
}

#[test]
fn source_ids_become_ids() {
    let ids: Vec<u32> = (0..300).map(|row| u32::MAX - row).collect();
    let end = Spliced::new().0.len();
    let file = Spliced::new().set(PARTS, 3).put(end..end, "<u4", "300,", bytemuck::cast_slice(&ids));
    let rows = import(&file.0, None).unwrap().get(&[(u32::MAX - 7).into(), 7]).unwrap();
    assert_eq!(rows, [Some(rows_and_queries().0.row(7).to_vec()), None]);
}

#[test]
fn a_cagra_file_that_cannot_be_used_says_why() {
    use ErrorKind::{Corrupt, InvalidInput};

    assert_refused(&fixture("no_rows.cagra"), None, InvalidInput, "save it again with include_dataset");
    assert_refused(&Spliced::new().0, Some(Metric::Cosine), InvalidInput, "its metric is l2, not cosine");
    // These 128 GiB would abort the process if they were allocated before the check.
    let huge =
        Spliced::new().set(LEN, i32::MAX as u32).put(GRAPH..GRAPH + HEADER, "<u4", "2147483647, 16", &[]);
    let cases = [
        (huge, Corrupt, "cut short"),
        (Spliced::new().set(VERSION, 7), InvalidInput, "version 7"),
        (Spliced::new().set(LEN, u32::MAX), InvalidInput, "rows, past the limit"),
        (Spliced::new().set(LEN, 301), Corrupt, "the graph should be <u4 of shape (301, 16)"),
        (Spliced::new().set(DIM, 8193), InvalidInput, "the dimension is 8193"),
        (Spliced::new().set(DIM, 11), Corrupt, "the rows should be |u1 of shape (300, 11)"),
        (Spliced::new().set(METRIC, 20), InvalidInput, "its metric is Hamming"),
        (Spliced::new().set(GRAPH, 300), Corrupt, "row 0 has an edge to 300"),
        (Spliced::new().set(KIND_OF_ROWS, 3), InvalidInput, "compressed"),
    ];
    for (file, kind, message) in cases {
        assert_refused(&file.0, None, kind, message);
    }
    let whole = Spliced::new().0;
    (12..whole.len()).step_by(61).for_each(|end| assert_refused(&whole[..end], None, Corrupt, "cut short"));
}
