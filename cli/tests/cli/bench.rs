//! `bench`, and the sample set.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::{Folder, bin, floats};

fn with_base() -> Folder {
    let folder = Folder::new();
    fs::rename(folder.path("rows.fbin"), folder.path("base.fbin")).unwrap();
    folder
}

fn with_digits() -> Folder {
    let folder = Folder::new();
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/digits"), folder.path("digits")).unwrap();
    folder
}

fn truth(rows: u32, ids: &[u32]) -> Vec<u8> {
    bin(rows, ids.len() as u32 / rows, bytemuck::cast_slice(ids))
}

#[test]
fn the_digits_have_the_neighbours_that_numpy_finds() {
    let folder = with_digits();
    folder.run("build digits/base.u8bin index");
    let answers = folder.json("search index digits/query.u8bin -k 3");
    assert_eq!(answers.len(), 100);
    assert_eq!(
        (&answers[0]["ids"], &answers[0]["distances"]),
        (&json!([1365, 812, 1029]), &json!([161.0, 177.0, 189.0]))
    );
}

#[test]
fn a_sweep_reports_the_build_and_rises_to_full_recall() {
    let lines = with_digits().json("bench digits/");
    let (build, batches) = lines.split_first().unwrap();
    assert_eq!((&build["kind"], &build["rows"]), (&json!("build"), &json!(1697)));
    assert!(build["seconds"].as_f64().unwrap() > 0.0);
    assert!(lines.iter().all(|line| line["set"] == "digits" && line["backend"] == "cpu"));
    for batch in batches {
        assert_eq!((&batch["kind"], &batch["threads"]), (&json!("batch"), &json!(1)));
        assert!(batch["qps"].as_f64().unwrap() > 0.0 && batch["plan"].is_string());
    }
    assert!(batches.last().unwrap()["recall"].as_f64().unwrap() >= 0.99);
}

#[test]
fn the_asked_mode_sets_each_recall_beside_the_one_achieved() {
    let lines = with_digits().json("bench digits/ --modes asked");
    let asked: Vec<_> = lines[1..]
        .iter()
        .map(|line| format!("{} {}", line["kind"].as_str().unwrap(), line["asked"]))
        .collect();
    assert_eq!(asked, ["asked 0.9", "single 0.9", "asked 0.95", "single 0.95", "asked 0.99", "single 0.99"]);
    for line in &lines[1..] {
        assert!(line["recall"].as_f64().unwrap() >= 0.99 && line["effort"].is_null(), "{line}");
        // So few rows are faster to scan.
        assert_eq!(line["scanned"], 1.0);
    }
}

#[test]
fn recall_is_by_id_against_the_first_k_of_the_truth() {
    let folder = with_base();
    let recall = || folder.json("bench . -k 2 --efforts 3")[1]["recall"].clone();
    assert_eq!(recall(), 1.0);
    folder.write("truth.ibin", truth(1, &[3, 0, 1]));
    assert_eq!(recall(), 0.5);
    folder.write("truth.ibin", [truth(1, &[3, 2, 1]), floats(&[1.0, 2.0, 3.0])].concat());
    assert_eq!(recall(), 0.0);
    let table = folder.run("bench . -k 2 --metric ip --efforts 0.5,1");
    assert_eq!(table.lines().filter(|line| line.contains(" 1.0000 ")).count(), 2, "{table}");
}

#[test]
fn under_hamming_a_tie_is_a_hit() {
    let folder = Folder::new();
    folder.write("base.u8bin", bin(5, 1, &[0, 1, 2, 4, 7]));
    folder.write("query.u8bin", bin(1, 1, &[0]));
    let recall = || folder.json("bench . -k 2 --metric hamming --efforts 3")[1]["recall"].clone();
    assert_eq!(recall(), 1.0);
    for (ids, wanted) in [([0, 3, 2, 1], 1.0), ([0, 1, 2, 3], 1.0), ([0, 4, u32::MAX, u32::MAX], 0.5)] {
        folder.write("truth.ibin", truth(1, &ids));
        assert_eq!(recall(), wanted);
    }
}

#[test]
fn the_truth_may_be_an_ivecs_file() {
    let folder = with_base();
    folder.write("truth.ivecs", bytemuck::cast_slice(&[2, 3, 0]));
    assert_eq!(folder.json("bench . -k 2 --efforts 3")[1]["recall"], 0.5);
}

#[test]
fn a_set_that_does_not_fit_together_is_refused() {
    Folder::new().refuses("bench .", "has no base vectors");
    let folder = with_base();
    folder.refuses("bench nowhere", "cannot read the folder nowhere");
    folder.refuses("bench . -k 0", "k is 0");
    folder.refuses("bench . --efforts 1,0", "effort is 0");
    for (bytes, message) in [
        (truth(2, &[0, 1, 2, 3]), "truth.ibin has 2 rows for 1 queries"),
        (truth(1, &[0]), "fewer than k = 2"),
        (truth(1, &[0, 4]), "has an id past the 4 base rows"),
        (bin(1, 2, &[0; 5]), "truth.ibin: it is cut short"),
    ] {
        folder.write("truth.ibin", bytes);
        folder.refuses("bench . -k 2", message);
    }
    folder.write("query.u8bin", bin(1, 2, &[0; 2]));
    folder.refuses("bench .", "query.u8bin has dimension 2");
    folder.write("base.u8bin", bin(1, 2, &[0; 2]));
    folder.refuses("bench .", "keep one");
}

#[test]
fn each_mode_scores_the_answers_of_its_own_calls() {
    let folder = with_base();
    let rows = fs::read(folder.path("base.fbin")).unwrap();
    fs::remove_file(folder.path("query.u8bin")).unwrap();
    folder.write("query.fbin", rows);
    // Each row is its own nearest, so this truth is wrong for the last one alone.
    folder.write("truth.ibin", truth(4, &[0, 1, 2, 0]));
    let lines = folder.json("bench . -k 1 --efforts 1 --modes single,threads,small");
    let kinds: Vec<_> = lines.iter().map(|line| line["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds.join(" "), "build single threads threads threads batch batch batch recall recall");
    assert!(lines[1..].iter().all(|line| line["recall"] == 0.75), "{lines:?}");
    assert_eq!((&lines[4]["threads"], &lines[9]["batch"]), (&json!(256), &json!(1)));
}

#[test]
fn a_failed_mode_does_not_stop_the_next() {
    let folder = with_base();
    folder.write("truth.ibin", truth(1, &[0]));
    let output = folder.command("bench . -k 1 --efforts 1 --modes k100,single").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("fewer than k"));
    assert!(String::from_utf8_lossy(&output.stdout).contains("one query: recall@1"));
}

#[test]
fn the_last_synthetic_rows_find_themselves() {
    let lines = Folder::new().json("bench --scale 30,1200");
    let counts = |at: usize| ["rows", "sought", "found"].map(|key| lines[at][key].as_u64().unwrap());
    assert_eq!([counts(0), counts(1)], [[30, 30, 30], [1200, 1000, 1000]]);
}
