//! `build`, `search`, `tune` and `info`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::json;

use crate::{Folder, ROWS, bin, floats};

#[test]
fn search_prints_json_or_a_table() {
    let folder = Folder::with_index();
    assert_eq!(
        folder.run("search index query.u8bin -k 2 --exact --json"),
        "{\"query\":0,\"ids\":[0,1],\"distances\":[1.0,22.0],\"backend\":\"cpu\"}\n"
    );
    let table = folder.run("search index query.u8bin -k 9 --effort 2");
    let lines = [
        "query   rank  id  distance",
        "    0      1   0  1.0",
        "    0      2   1  22.0",
        "    0      3   2  97.0",
        "    0      4   3  10181.0",
    ];
    assert_eq!(table.lines().collect::<Vec<_>>(), lines);
}

#[test]
fn the_options_of_a_build_are_kept() {
    let folder = Folder::new();
    folder.run("build rows.fbin index --metric ip --seed 9 --device cpu");
    let info = json!({
        "rows": 4, "removed": 0, "dim": 3, "element": "f32", "metric": "ip", "degree": 32, "recall": 0.95, "effort": 1.0,
        "seed": 9, "built_on": "cpu", "backend": "cpu",
    });
    assert_eq!(folder.json("info index"), [info]);
    assert!(folder.run("info index").contains("metric   ip\n"));
    assert_eq!(folder.json("search index query.u8bin -k 1")[0]["distances"], json!([-312.0]));
}

#[test]
fn ids_come_from_text_as_editors_save_it() {
    let folder = Folder::new();
    let text = "\u{feff}18446744073709551615\r\n\r\n 7 \r\n9007199254740993\n0";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        folder.write("ids.txt", bytes);
        folder.run("build rows.fbin index --ids ids.txt");
        assert_eq!(
            folder.json("search index query.u8bin")[0]["ids"],
            json!([u64::MAX, 7, (1u64 << 53) + 1, 0])
        );
    }
}

#[test]
fn bad_ids_are_named_by_line() {
    let folder = Folder::with_index();
    for (text, message) in [
        ("5\n\n6\n7\n5\n", "ids.txt: line 5 (row 3) repeats id 5 of line 1 (row 0)"),
        ("1\n\n-2\n3\n4", "ids.txt: line 3: it has \"-2\""),
        ("1\n18446744073709551616\n3\n4", "ids.txt: line 2: it has"),
        ("1\n2\n3\n", "ids.txt: it has 3 ids for 4 rows"),
    ] {
        folder.write("ids.txt", text);
        folder.refuses("build rows.fbin index --ids ids.txt", message);
    }
}

#[test]
fn bad_values_are_named_by_file_and_row() {
    let folder = Folder::with_index();
    for (value, name) in [(f32::NAN, "NaN"), (f32::NEG_INFINITY, "infinity")] {
        let mut values = ROWS.map(f32::from);
        values[7] = value;
        folder.write("bad.fbin", bin(4, 3, &floats(&values)));
        folder.refuses("build bad.fbin index", &format!("bad.fbin: row 2 has {name} in column 1"));
        folder.refuses("search index bad.fbin", &format!("bad.fbin: query row 2 has {name}"));
    }
    folder.write("wide.u8bin", bin(3, 4, &ROWS));
    folder.refuses("search index wide.u8bin", "wide.u8bin: query row 0 has dimension 4, but the index has 3");
}

#[test]
fn bad_options_are_refused() {
    let folder = Folder::with_index();
    folder.refuses("search index query.u8bin -k 0", "k is 0");
    folder.refuses("search index query.u8bin --effort -1", "effort is -1");
    folder.refuses("search index query.u8bin --recall 95", "recall is 95, but must be from 0.5 to 1");
    folder.refuses("build rows.fbin index --metric manhattan", "use l2, cosine, ip or hamming");
    folder.refuses("build rows.fbin index --device tpu", "use auto, cpu or cuda:N");
    for line in ["build rows.fbin index", "search index query.u8bin", "info index"] {
        folder.refuses(&format!("{line} --device cuda:0"), "CUDA_VISIBLE_DEVICES");
    }
}

#[test]
fn a_build_never_overwrites_its_input_or_other_vectors() {
    let folder = Folder::new();
    folder.write("ids.txt", "1\n2\n3\n4\n");
    symlink("rows.fbin", folder.path("link")).unwrap();
    for target in ["rows.fbin", "./rows.fbin", "link", "ids.txt"] {
        folder.refuses(&format!("build rows.fbin {target} --ids ids.txt"), "it is the input file");
    }
    folder.refuses("build rows.fbin query.u8bin", "named like a file of vectors");
    folder.refuses("build rows.fbin no/index", "no/index: its directory does not exist");
    folder.refuses("build rows.fbin .", "it is a directory");
}

#[test]
fn a_damaged_or_wrong_index_file_is_named() {
    let folder = Folder::with_index();
    folder.write("cut", &fs::read(folder.path("index")).unwrap()[..300]);
    folder.refuses("info cut", "cut is damaged: it is cut short");
    folder.refuses("search rows.fbin query.u8bin", "rows.fbin is not a warpwalk index");
    folder.refuses("info missing", "cannot read missing");
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let folder = Folder::with_index();
    for line in
        ["search index rows.fbin", "knn-graph index --json", "info index", "get index", "completions zsh"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(line).stdout(writer).output().unwrap();
        assert!(output.status.success() && !output.stderr.starts_with(b"error"), "{line}: {output:?}");

        let full = Stdio::from(fs::OpenOptions::new().write(true).open("/dev/full").unwrap());
        let output = folder.command(line).stdout(full).output().unwrap();
        assert!(output.status.code() == Some(1) && output.stderr.starts_with(b"error"), "{line}: {output:?}");
    }
}

#[test]
fn tune_saves_the_effort_that_it_reports() {
    let folder = Folder::with_index();
    let report = folder.json("tune index query.u8bin --recall 0.9 -k 2").remove(0);
    let effort = &folder.json("info index")[0]["effort"];
    assert_eq!(report, json!({"effort": effort, "recall": 1.0, "k": 2, "plan": "exact", "backend": "cpu"}));
    assert_ne!(effort, 1.0);
    assert!(folder.run("tune index query.u8bin --recall 1").contains("recall@10 of 1.0000 on cpu"));

    folder.write("none.fbin", bin(0, 3, &[]));
    folder.refuses("tune index none.fbin --recall 0.9", "none.fbin: there are no queries");
    folder.refuses("tune index query.u8bin --recall 95", "recall is 95, but must be");
}

#[test]
fn the_cpu_ignores_rows_on_host() {
    let folder = Folder::with_index();
    folder.run("build rows.fbin other --rows-on-host");
    assert_eq!(folder.json("search other rows.fbin --rows-on-host"), folder.json("search index rows.fbin"));
}

#[test]
fn completions_know_the_commands_and_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::new().run(&format!("completions {shell}"));
        assert!(script.contains("knn-graph") && script.contains("id-column"), "{shell}");
    }
}

#[test]
fn an_index_from_hnswlib_comes_in_and_goes_out_with_its_rows() {
    let folder = Folder::new();
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/interop/fixtures/ip_m8.hnsw"), folder.path("old"))
        .unwrap();
    folder.refuses("import old index", "does not name its metric");
    folder.refuses("import old old --metric ip", "it is the input file");
    assert_eq!(folder.run("import old index --metric ip"), "index: 300 x 10 f32, ip, from old\n");
    folder.refuses("export index new", "--hnswlib");
    folder.refuses("export index index --hnswlib", "it is the input file");
    assert!(folder.run("export index new --hnswlib").contains("hnswlib.Index(space=\"ip\", dim=10)"));
    folder.run("import new again --metric ip");
    assert!(folder.rows("index").contains_key(&((1 << 60) + 3)));
    assert_eq!(folder.rows("again"), folder.rows("index"));
}
