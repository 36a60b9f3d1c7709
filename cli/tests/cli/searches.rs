//! Filters, radius searches, `knn-graph`, and answers in files.

use std::fs::File;

use parquet::file::reader::SerializedFileReader;
use serde_json::json;

use crate::{Folder, bin};

#[test]
fn a_search_keeps_to_the_allowed_rows_that_are_not_denied() {
    let folder = Folder::with_index();
    folder.write("allow.txt", "\"ID\"\r\n3\r\n1\r\n1\r\n2\r\n99\r\n");
    folder.write("deny.txt", "2\n");
    folder.write("none.txt", "");
    for (options, ids) in [
        ("--allow allow.txt", json!([1, 2, 3])),
        ("--deny deny.txt", json!([0, 1, 3])),
        ("--allow allow.txt --deny deny.txt", json!([1, 3])),
        ("--allow none.txt", json!([])),
        ("--deny deny.txt --radius 100", json!([0, 1])),
    ] {
        assert_eq!(folder.json(&format!("search index query.u8bin {options}"))[0]["ids"], ids, "{options}");
    }
    folder.write("deny.txt", "2\nthree\n");
    folder.refuses("search index query.u8bin --deny deny.txt", "deny.txt: line 2: it has \"three\"");
}

#[test]
fn a_radius_search_says_when_it_was_cut_short() {
    let folder = Folder::with_index();
    for (k, ids, cut_short) in [(3, json!([0, 1, 2]), false), (2, json!([0, 1]), true)] {
        let line = format!("search index query.u8bin --radius 97 -k {k}");
        let found = &folder.json(&line)[0];
        assert_eq!((&found["ids"], &found["cut_short"]), (&ids, &json!(cut_short)));
        assert_eq!(
            folder.notes(&format!("{line} --json")).contains("1 answer was cut short at 2"),
            cut_short
        );
    }
    assert!(folder.notes("search index query.u8bin --radius 97 --effort 2").contains("graph plan"));
}

#[test]
fn k_goes_up_to_its_limit() {
    let folder = Folder::new();
    folder.write("many.u8bin", bin(1200, 3, &Vec::from_iter((0..3600_u32).map(|at| (at * at % 251) as u8))));
    folder.run("build many.u8bin index");
    let hits = |options| {
        folder.json(&format!("search index query.u8bin {options}"))[0]["ids"].as_array().unwrap().len()
    };
    assert_eq!((hits("-k 16384"), hits("--radius 1e9")), (1200, 1000));
    folder.refuses("search index query.u8bin -k 16385", "from 1 to 16384");
}

#[test]
fn the_graph_lists_each_row_under_its_id() {
    let folder = Folder::new();
    folder.write("ids.txt", "40\n30\n20\n10\n");
    folder.run("build rows.fbin index --ids ids.txt");
    let lists = |options: &str| {
        let lines = folder.json(&format!("knn-graph index {options}"));
        json!(Vec::from_iter(lines.iter().map(|line| [&line["query"], &line["ids"]])))
    };
    assert_eq!(lists("-k 1"), json!([[10, [20]], [20, [30]], [30, [20]], [40, [30]]]));
    assert_eq!(lists("-k 2 --include-self")[3], json!([40, [40, 30]]));
    folder.run("knn-graph index -k 1 --out graph.csv");
    assert!(folder.read("graph.csv").ends_with(b"\n40,1,30,27.0\n"));
}

#[test]
fn answers_in_a_file_keep_every_digit_of_an_id() {
    const BIG: u64 = u64::MAX - 1;
    let folder = Folder::new();
    folder.write("ids.txt", format!("{BIG}\n9007199254740993\n5\n6\n"));
    folder.write("queries.csv", "n,x,y,z\n70,1,2,4\n71,0,100,27\n");
    folder.run("build rows.fbin index --ids ids.txt");
    for out in ["out.CSV", "out.parquet", "out.npz"] {
        assert_eq!(
            folder.run(&format!("search index queries.csv --id-column n --radius 99 -k 2 --out {out}")),
            ""
        );
    }
    let rows =
        [format!("70,1,{BIG},1.0,true"), "70,2,9007199254740993,22.0,true".into(), "71,1,6,1.0,false".into()];
    assert_eq!(
        folder.read("out.CSV"),
        format!("query,rank,id,distance,cut_short\n{}\n", rows.join("\n")).as_bytes()
    );

    let parquet = SerializedFileReader::new(File::open(folder.path("out.parquet")).unwrap()).unwrap();
    let cells = |row: parquet::record::Row| Vec::from_iter(row.get_column_iter().map(|it| it.1.to_string()));
    assert_eq!(Vec::from_iter(parquet.into_iter().map(|row| cells(row.unwrap()).join(","))), rows);

    let mut npz = zip::ZipArchive::new(File::open(folder.path("out.npz")).unwrap()).unwrap();
    let ids = npyz::NpyFile::new(npz.by_name("ids.npy").unwrap()).unwrap();
    assert_eq!(ids.shape(), [2, 2]);
    assert_eq!(ids.into_vec::<u64>().unwrap(), [BIG, (1 << 53) + 1, 6, (1 << 63) - 1]);
    let mask = npyz::NpyFile::new(npz.by_name("mask.npy").unwrap()).unwrap();
    assert_eq!(mask.shape(), [2, 2]);
    assert_eq!(mask.into_vec::<bool>().unwrap(), [true, true, true, false]);
    let counts = npyz::NpyFile::new(npz.by_name("counts.npy").unwrap()).unwrap();
    assert_eq!(counts.into_vec::<u32>().unwrap(), [2, 1]);

    folder.refuses("search index queries.csv --out queries.csv", "it is the input file");
    folder.refuses("search index queries.csv --out out.xlsx", "must end in .npz, .csv or .parquet");
}
