//! Files that cannot be imported.

use warpwalk::ErrorKind::{self, Corrupt, InvalidInput};
use warpwalk::Metric;

use crate::{fixture, import};

#[track_caller]
pub fn assert_refused(bytes: &[u8], metric: Option<Metric>, kind: ErrorKind, message: &str) {
    let error = import(bytes, metric).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(message), "{error:?} lacks {message:?}");
}

#[test]
fn a_file_of_another_kind_is_named_as_such() {
    assert_refused(b"", None, Corrupt, "not an index of FAISS, cuVS (CAGRA) or hnswlib");
    assert_refused(&[0; 500], None, Corrupt, "not an index");
    assert_refused(include_bytes!("../golden/v1.warpwalk"), None, InvalidInput, "a warpwalk index already");
    assert_refused(&fixture("ip_m8.hnsw"), None, InvalidInput, "does not name its metric");
}

#[test]
fn a_wrong_hnswlib_file_says_why() {
    // After the header, a record has a count, 16 edges, 10 values and a label.
    let count = 96;
    let edges = 100;
    let values = 164;
    let label = 204;
    let record = 116;
    let cases: [(usize, &[u32], _, _); 8] = [
        // These 232 GiB would abort the process if they were allocated before the check.
        (16, &[i32::MAX as u32], Corrupt, "cut short"),
        (16, &[0, 1], InvalidInput, "rows, past the limit"),
        (24, &[117, 0, 109], InvalidInput, "its rows have 41 bytes each"),
        (24, &[40_076, 0, 40_068], InvalidInput, "the dimension is 10000"),
        (count + record, &[17], Corrupt, "row 1 claims 17 edges"),
        (edges + 2 * record, &[300], Corrupt, "row 2 has an edge to 300"),
        (values + 7 * record, &[f32::NAN.to_bits()], InvalidInput, "row 7 has NaN in column 0"),
        (label + 5 * record, &[3], InvalidInput, "row 5 repeats id 1152921504606846979 of row 1"),
    ];
    let whole = fixture("ip_m8.hnsw");
    let metric = Some(Metric::InnerProduct);
    for (at, words, kind, message) in cases {
        let mut file = whole.clone();
        file[at..][..4 * words.len()].copy_from_slice(bytemuck::cast_slice(words));
        assert_refused(&file, metric, kind, message);
    }
    (96..whole.len()).step_by(61).for_each(|end| assert_refused(&whole[..end], metric, Corrupt, "cut short"));
    assert_refused(&[&whole[..], &[0; 3]].concat(), metric, Corrupt, "3 bytes follow the end");
}
