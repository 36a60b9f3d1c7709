//! Several files, folders, and files that are read in batches.

use std::fs;

use serde_json::json;

use crate::readers::npy;
use crate::{Folder, ROWS, bin, floats};

/// Holds the rows of `rows.fbin` in `parts/`, among files that are not data.
fn with_parts() -> Folder {
    let folder = Folder::with_index();
    let rows = ROWS.map(f32::from);
    for name in ["parts/day=1", "parts/day=2", "parts/_temporary"] {
        fs::create_dir_all(folder.path(name)).unwrap();
    }
    folder.write("parts/day=2/a.fbin", bin(1, 3, &floats(&rows[9..])));
    folder.write("parts/day=1/c.FBIN", bin(2, 3, &floats(&rows[3..9])));
    folder.write("parts/day=1/b.fbin", bin(0, 3, &[]));
    folder.write("parts/day=1/a.fbin", bin(1, 3, &floats(&rows[..3])));
    for name in ["_SUCCESS", "_temporary/a.fbin", "day=1/.a.fbin", "README.md"] {
        folder.write(&format!("parts/{name}"), "no rows");
    }
    folder
}

#[test]
fn parts_give_the_index_of_the_whole_in_name_order() {
    let folder = with_parts();
    assert!(folder.notes("build parts other").contains("no rows are taken from \"parts/README.md\"\n"));
    assert!(folder.read("other") == folder.read("index"));
    folder.run("build parts/day=2 parts/day=1/c.FBIN parts/day=1/a.fbin other");
    assert!(folder.read("other") == folder.read("index"));
}

#[test]
fn one_file_of_ids_serves_all_parts() {
    let folder = with_parts();
    folder.write("parts/ids.txt", "10\n11\n12\n13\n");
    folder.run("build parts other --ids parts/ids.txt");
    assert_eq!(folder.json("search other query.u8bin")[0]["ids"], json!([10, 11, 12, 13]));
    assert_eq!(folder.json("add index parts --ids parts/ids.txt")[0]["added"], 4);
    assert_eq!(folder.rows("index")[&13], [0.0, 100.0, 28.0]);
    folder.refuses(
        "build parts other",
        "it has files of several formats, such as parts/day=1/a.fbin and parts/ids.txt",
    );
    for (ids, message) in [("1\n2\n", "2 ids for 3 rows or more"), ("1\n2\n3\n4\n5\n", "5 ids for 4 rows")] {
        folder.write("parts/ids.txt", ids);
        folder.refuses("build parts other --ids parts/ids.txt", message);
        folder.refuses("add index parts --ids parts/ids.txt --replace", message);
    }
}

#[test]
fn a_bad_part_is_named_and_changes_nothing() {
    let folder = with_parts();
    folder.write("parts/day=3.fbin", bin(2, 3, &floats(&[0.0, 0.0, 0.0, 0.0, f32::NAN, 0.0])));
    folder.refuses("build parts index", "parts/day=3.fbin, which starts with row 4: row 5 has NaN");
    folder.write("ids.txt", "10\n11\n12\n13\n14\n15\n");
    folder.refuses("add index parts --ids ids.txt", "cannot add parts/day=3.fbin: row 1 has NaN");
    folder.write("parts/day=3.fbin", bin(1, 1, &floats(&[0.0])));
    folder.refuses("build parts index", "row 4 has dimension 1, but earlier rows have 3");
    folder.refuses("build parts", "and then the index file");
    fs::create_dir(folder.path("none")).unwrap();
    folder.refuses("build none index", "cannot read none: no file in it ends in");
    folder.refuses("build rows.fbin query.u8bin parts/day=3.fbin", "named like a file of vectors");
}

#[test]
fn a_parquet_dataset_keeps_its_ids() {
    let folder = Folder::with_fixtures();
    folder.run("build saved/pandas.parquet whole");
    fs::create_dir(folder.path("set")).unwrap();
    folder.write("set/part-0.parquet", folder.read("saved/groups.parquet"));
    folder.run("build set index");
    assert_eq!(folder.rows("index"), folder.rows("whole"));
    folder.write("set/part-1.parquet", folder.read("saved/polars.parquet"));
    folder.refuses("build set index", "repeats id");
    folder.refuses("add index set --replace", "set/part-1.parquet: row 0 has id 7, as an earlier row has");
    folder.write("set/part-1.parquet", folder.read("saved/checksum.parquet"));
    folder.refuses("build set index", "row 4 has no id, but earlier rows have");
}

#[test]
fn dtype_chooses_what_is_stored() {
    let folder = Folder::with_index();
    for dtype in ["f16", "u8"] {
        assert!(
            folder
                .run(&format!("build rows.fbin other --dtype {dtype}"))
                .contains(&format!("4 x 3 {dtype},"))
        );
        assert_eq!(folder.rows("other"), folder.rows("index"));
    }
    folder.refuses("build rows.fbin query.u8bin other", "name the type to store");
    assert!(folder.run("build rows.fbin query.u8bin other --dtype f32").contains("5 x 3 f32,"));
    folder.write("large.npy", npy("'<f4'", false, "(1, 2)", &floats(&[0.0, 1e5])));
    folder.refuses("build large.npy other --dtype f16", "row 0 has 100000 in column 1, which is no f16");
    folder.refuses("build rows.fbin other --dtype f64", "use f32, f16, bf16, i8 or u8");
    folder.run("build rows.fbin other --memory-budget 1.5GiB");
    folder.refuses("build rows.fbin other --memory-budget lots", "--memory-budget");
}

#[test]
fn rows_on_disk_change_no_answer_and_no_file() {
    let folder = Folder::with_index();
    folder.run("build rows.fbin other --rows-on-disk");
    folder.write("id.txt", "9");
    for line in ["add INDEX query.u8bin --ids id.txt", "search INDEX rows.fbin", "compact INDEX", "get INDEX"]
    {
        let usual = folder.run(&line.replace("INDEX", "index"));
        let on_disk = folder.run(&format!("{} --rows-on-disk", line.replace("INDEX", "other")));
        assert_eq!(on_disk.replace("other", "index"), usual);
        assert!(folder.read("other") == folder.read("index"));
    }
    folder.refuses("search index rows.fbin --rows-on-disk --rows-on-host", "cannot be used with");
}

#[test]
fn info_reads_the_head_and_verify_the_whole() {
    let folder = Folder::with_index();
    let mut bytes = folder.read("index");
    *bytes.last_mut().unwrap() ^= 1;
    folder.write("flipped", bytes);
    assert_eq!(folder.run("info flipped"), folder.run("info index"));
    folder.refuses("verify flipped", "section EDGE fails its checksum");
}
