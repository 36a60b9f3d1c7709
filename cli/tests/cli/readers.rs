//! Files of vectors.

use std::fs;

use serde_json::json;
use warpwalk::f16;

use crate::{Folder, ROWS, bin, floats};

pub fn npy(descr: &str, fortran: bool, shape: &str, values: &[u8]) -> Vec<u8> {
    let fortran = if fortran { "True" } else { "False" };
    let header =
        format!("{:<117}\n", format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), values].concat()
}

#[test]
fn every_layout_gives_the_same_rows() {
    type Encode = fn(u8) -> Vec<u8>;
    let types: [(&str, &str, Encode); 10] = [
        ("<f4", "f32", |x| f32::from(x).to_le_bytes().into()),
        (">f4", "f32", |x| f32::from(x).to_be_bytes().into()),
        ("<f8", "f32", |x| f64::from(x).to_le_bytes().into()),
        (">f8", "f32", |x| f64::from(x).to_be_bytes().into()),
        ("<f2", "f16", |x| f16::from(x).to_le_bytes().into()),
        (">f2", "f16", |x| f16::from(x).to_be_bytes().into()),
        ("<i8", "f32", |x| i64::from(x).to_le_bytes().into()),
        (">u2", "f32", |x| u16::from(x).to_be_bytes().into()),
        ("|i1", "i8", |x| vec![x]),
        ("|u1", "u8", |x| vec![x]),
    ];
    let folder = Folder::new();
    let check = |name: &str, bytes: Vec<u8>, element: &str| {
        folder.write(name, bytes);
        assert!(folder.run(&format!("build {name} index")).contains(&format!("4 x 3 {element},")));
        let found = &folder.json("search index query.u8bin")[0];
        assert_eq!(
            (&found["ids"], &found["distances"]),
            (&json!([0, 1, 2, 3]), &json!([1.0, 22.0, 97.0, 10181.0]))
        );
    };
    let columns = std::array::from_fn(|at| ROWS[at % 4 * 3 + at / 4]);
    for (descr, element, encode) in types {
        for (fortran, values) in [(false, ROWS), (true, columns)] {
            check(
                "rows.npy",
                npy(&format!("'{descr}'"), fortran, "(4, 3)", &values.map(encode).concat()),
                element,
            );
        }
    }
    check("ROWS.FBIN", bin(4, 3, &floats(&ROWS.map(f32::from))), "f32");
    check("rows.U8bin", bin(4, 3, &ROWS), "u8");
    check("rows.i8bin", bin(4, 3, &ROWS), "i8");
}

#[test]
fn one_vector_may_be_flat_and_bytes_keep_their_sign() {
    let folder = Folder::new();
    folder.run("build rows.fbin index --metric ip");
    folder.write("signed.npy", npy("'|i1'", false, "(3,)", &[0xff, 0, 0]));
    folder.write("signed.i8bin", bin(1, 3, &[0xff, 0, 0]));
    for name in ["signed.npy", "signed.i8bin"] {
        assert_eq!(folder.json(&format!("search index {name}"))[0]["distances"], json!([0.0, 1.0, 4.0, 7.0]));
    }
}

#[test]
fn a_file_of_many_chunks_reads_the_same_by_row_and_by_column() {
    let folder = Folder::new();
    let rows = 333;
    let dim = 500;
    let value = |row: usize, column: usize| (row * 7919 + column * column) as f32 % 1009.0;
    let by_row: Vec<f32> = (0..rows * dim).map(|at| value(at / dim, at % dim)).collect();
    let by_column: Vec<f32> = (0..rows * dim).map(|at| value(at % rows, at / rows)).collect();
    folder.write("big.fbin", bin(333, 500, &floats(&by_row)));
    folder.write("big.npy", npy("'<f4'", true, "(333, 500)", &floats(&by_column)));
    folder.run("build big.fbin index");
    let answers = folder.json("search index big.npy -k 1 --exact");
    assert_eq!(answers.len(), rows);
    for (row, found) in answers.iter().enumerate() {
        assert_eq!((&found["ids"], &found["distances"]), (&json!([row]), &json!([0.0])));
    }
}

#[test]
fn a_file_with_no_rows_builds_and_searches() {
    let folder = Folder::new();
    folder.write("none.npy", npy("'<f4'", true, "(0, 3)", &[]));
    folder.run("build none.npy index");
    assert_eq!(folder.json("search index query.u8bin")[0]["ids"], json!([]));
    assert_eq!(folder.run("search index none.npy --json"), "");
}

#[test]
fn bad_files_are_refused_by_name() {
    let folder = Folder::new();
    let huge = format!("({0}, {0})", 1u64 << 63);
    for (name, bytes, message) in [
        ("a.fbin", bin(4, 3, &[0; 30]), "it is cut short at row 2"),
        ("a.fbin", bin(u32::MAX, u32::MAX, &[0; 30]), "the dimension is 4294967295"),
        ("a.fbin", vec![1, 0, 0], "it is cut short in its header"),
        ("a.fbin", Vec::new(), "it is empty"),
        ("a.u8bin", bin(4, 3, &[0; 48]), "it holds 48 bytes of values, but 4 rows of 3 take 12"),
        ("a.u8bin", bin(4, 0, &[]), "the dimension is 0"),
        ("a.u8bin", bin(1, 8193, &[0; 8193]), "the dimension is 8193"),
        ("a.npy", npy("'<f8'", false, "(4, 3)", &[0; 95]), "it is cut short at row 3"),
        ("a.npy", npy("'<f8'", false, &huge, &[0; 8]), "the dimension is 9223372036854775808"),
        ("a.npy", npy("'<f4'", true, "(4, 0)", &[]), "the dimension is 0"),
        ("a.npy", npy("'|O'", false, "(4,)", b"pickle"), "it is an object array"),
        ("a.npy", npy("[('x', '<f4')]", false, "(1,)", &[0; 4]), "it holds records"),
        ("a.npy", npy("'<c8'", false, "(1, 1)", &[0; 8]), "its dtype is <c8"),
        (
            "a.npy",
            npy(&format!("{}{}", "[(".repeat(30), ")]".repeat(30)), false, "(1,)", &[]),
            "it holds records",
        ),
        ("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "its header has 4294967295 bytes"),
        ("a.npy", npy("'|u1'", false, "(2, 2, 3)", &ROWS), "its shape is [2, 2, 3]"),
        ("a.npy", npy("'|u1'", false, "()", &[0]), "its shape is []"),
        (
            "a.npy",
            npy("'<f8'", false, "(1,)", &1e300f64.to_le_bytes()),
            "row 0 has 3.4028235e38, past the limit",
        ),
        ("a.npy", b"1,2,3\n4,5,6\n".to_vec(), "it has no valid .npy header"),
        ("a.xlsx", b"1,2,3\n".to_vec(), "a file of vectors must end in one of .npy, .fbin"),
    ] {
        folder.write(name, bytes);
        folder.refuses(&format!("build {name} index"), &format!("{name}: {message}"));
    }
    fs::create_dir(folder.path("folder.npy")).unwrap();
    folder.refuses("build folder.npy index", "folder.npy: no file in it ends in");
    folder.refuses("build missing.npy index", "cannot read missing.npy");
}
