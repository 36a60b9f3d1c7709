//! Files that NumPy, h5py, PyArrow, Polars, pandas and safetensors wrote (see `make_fixtures.py`), and FAISS's.

use serde_json::json;

use crate::{Folder, floats};

const ROWS: [[f32; 3]; 4] = [[1.5, 2.0, 3.0], [4.0, -5.25, 6.0], [7.0, 8.0, 9.5], [0.0, 100.0, 28.0]];
const IDS: [u64; 4] = [7, (1 << 53) + 1, u64::MAX, 0];
const NUMBERS: [u64; 4] = [0, 1, 2, 3];

#[test]
fn every_format_gives_the_rows_and_ids_that_were_saved() {
    let folder = Folder::with_fixtures();
    for (input, ids, element) in [
        ("plain.npy", NUMBERS, "f32"),
        ("plain.npy --ids saved/ids.npy", IDS, "f32"),
        ("fortran-big-endian.npy", NUMBERS, "f16"),
        ("plain.npz", NUMBERS, "f32"),
        ("positional.npz --id-column arr_1", IDS, "f32"),
        ("ids.npz", IDS, "f32"),
        ("ids.npz --row-numbers", NUMBERS, "f32"),
        ("two.npz --column title --id-column doc_id", IDS, "f32"),
        ("bf16.safetensors", IDS, "f32"),
        ("two.safetensors --column TITLE --id-column doc_id", IDS, "f16"),
        ("chunked.h5", IDS, "f32"),
        ("chunked.h5 --column /model/rows", IDS, "f32"),
        ("latest.h5", NUMBERS, "f16"),
        ("checksum.parquet", NUMBERS, "f32"),
        ("pandas.parquet", IDS, "f32"),
        ("polars.parquet", IDS, "f32"),
        ("groups.parquet", IDS, "f32"),
        ("f16.parquet", NUMBERS, "f16"),
        ("two.parquet --column title", NUMBERS, "f32"),
        ("two.parquet --column title --id-column doc_id", IDS, "f32"),
        ("bad.parquet --column good --row-numbers", NUMBERS, "f32"),
        ("pandas.jsonl", IDS, "f32"),
        ("word2vec.vec", NUMBERS, "f32"),
        ("glove.txt", NUMBERS, "f32"),
        ("savetxt.txt", NUMBERS, "f32"),
        ("savetxt.csv", NUMBERS, "f32"),
        ("stacked.csv --id-column 0", [5, 3, 9, 1], "f32"),
        ("stacked.csv --column 1..3", NUMBERS, "f32"),
        ("pandas-index.csv", NUMBERS, "f32"),
        ("pandas-no-index.csv", NUMBERS, "f32"),
        ("german.csv", IDS, "f32"),
        ("utf16.tsv", IDS, "f32"),
        ("lists.csv", IDS, "f32"),
        ("arrays.csv", IDS, "f32"),
        ("scalars.csv --column embedding", IDS, "f32"),
    ] {
        let built = folder.run(&format!("build saved/{input} index"));
        assert!(built.contains(&format!("4 x 3 {element},")), "{input}: {built}");
        assert_eq!(folder.rows("index"), ids.into_iter().zip(ROWS.map(Vec::from)).collect(), "{input}");
    }
    assert!(folder.run("build saved/bytes.parquet index").contains("4 x 3 u8,"));
    assert_eq!(folder.rows("index")[&3], [0.0, 200.0, 28.0]);
}

#[test]
fn a_choice_is_left_to_the_user_and_a_bad_row_is_named() {
    let folder = Folder::with_fixtures();
    for (input, message) in [
        ("two.npz", r#"two.npz: the vectors could be any of "title", "body": choose with --column"#),
        ("two.safetensors", r#"could be any of "body", "title""#),
        ("two.parquet", r#"could be any of "title", "body""#),
        ("two.parquet --column text", r#"no column or array "text", only "doc_id", "title", "body""#),
        ("two.parquet --column doc_id", "it does not hold a list of numbers"),
        ("two.npz --column pickle", r#"array "pickle": it is an object array"#),
        ("ids.npz --id-column scores", "ids must be integers"),
        ("ids.npz --column scores", "it has 4 ids for 1 rows"),
        ("chunked.h5 --column words", "it does not hold plain numbers"),
        ("plain.npy --column x", "leave out --column"),
        ("bad.parquet --row-numbers --column null", r#"bad.parquet: column "null": row 2: it has a null"#),
        ("bad.parquet --row-numbers --column hole", "row 3: it has a null"),
        ("bad.parquet --row-numbers --column ragged", "row 1: it has 1 values, but row 0 has 3"),
        ("bad.parquet --column good", "row 2: the id -3 is below 0"),
        ("map.parquet", "none of its columns or arrays holds a whole vector"),
        ("stacked.csv", r#"column "0" may hold ids or labels"#),
    ] {
        folder.refuses(&format!("build saved/{input} index"), message);
    }
    let said = folder.notes("build saved/two.parquet index --column body");
    assert!(said.contains(r#"no ids are taken from "doc_id""#), "{said}");
}

#[test]
fn an_array_that_may_be_the_ids_is_named() {
    let folder = Folder::with_fixtures();
    let said = folder.notes("build saved/positional.npz index");
    assert!(said.contains(r#"no ids are taken from "arr_1" without --id-column"#), "{said}");
    assert_eq!(folder.notes("build saved/positional.npz index --row-numbers"), "");
}

#[test]
fn an_evenly_spaced_pandas_index_counts_as_a_column() {
    let folder = Folder::with_fixtures();
    for (name, options, ids, note) in [
        ("set", "", [1, 2, 3, 4], ""),
        ("set", " --id-column id", [1, 2, 3, 4], ""),
        ("set", " --row-numbers", NUMBERS, ""),
        ("kept", "", [1, 2, 3, 4], ""),
        ("falling", " --id-column doc", [30, 20, 10, 0], ""),
        ("default", "", NUMBERS, ""),
        ("sliced", "", NUMBERS, r#"no ids are taken from "__index_level_0__""#),
        ("sliced", " --id-column __index_level_0__", [4, 5, 6, 7], ""),
    ] {
        let said = folder.notes(&format!("build saved/range-{name}.parquet index{options}"));
        assert!(said.contains(note) && said.is_empty() == note.is_empty(), "{name}: {said}");
        assert_eq!(folder.rows("index"), ids.into_iter().zip(ROWS.map(Vec::from)).collect(), "{name}");
    }
    assert_eq!(folder.json("search index saved/range-falling.parquet --id-column doc")[1]["query"], 20);
    folder.refuses("build saved/range-negative.parquet index", "row 2: the id -1 is below 0");
    folder.refuses(
        "build saved/range-stale.parquet index",
        "range(1, 5, 1), which does not fit the file's 3 rows",
    );
}

#[test]
fn hdf5_numbers_are_read_by_the_layout_of_their_bits() {
    let folder = Folder::with_fixtures();
    for (name, scale) in [("bf16", 1.0), ("bf16-big-endian", 1.0), ("shifted", 4.0), ("narrow", 4.0)] {
        folder.run(&format!("build saved/layouts.h5 index --column {name}"));
        let rows = ROWS.map(|row| row.map(|value| scale * value).to_vec());
        assert_eq!(folder.rows("index"), [5, 3, 4095, 1].into_iter().zip(rows).collect(), "{name}");
    }
    folder.refuses("build saved/layouts.h5 index --column odd", "an unusual layout of bits");
}

#[test]
fn a_parquet_page_must_match_its_checksum() {
    let folder = Folder::with_fixtures();
    let mut bytes = folder.read("saved/checksum.parquet");
    let at = bytes.windows(8).position(|value| value == 9.5_f64.to_le_bytes()).unwrap();
    bytes[at + 5] ^= 1;
    folder.write("flipped.parquet", bytes);
    folder.refuses("build flipped.parquet index", "checksum mismatch");
}

#[test]
fn a_partial_download_is_refused() {
    let folder = Folder::with_fixtures();
    for name in ["ids.npz", "bf16.safetensors", "pandas.parquet", "tiny-4-angular.hdf5"] {
        let whole = folder.read(&format!("saved/{name}"));
        for len in [3, whole.len() / 3, whole.len() - 5] {
            folder.write(name, &whole[..len]);
            folder.refuses(&format!("build {name} index"), &format!("cannot read {name}"));
        }
    }
}

#[test]
fn each_row_of_a_vecs_file_states_its_dimension() {
    let folder = Folder::new();
    let row = |dim: i32, values: &[u8]| [&dim.to_le_bytes(), values].concat();
    for (name, values, wanted) in [
        ("a.fvecs", floats(&[0.5, -2.0]), [0.5, -2.0]),
        ("a.bvecs", vec![200, 1], [200.0, 1.0]),
        ("a.IVECS", bytemuck::cast_slice(&[-70_000, 3]).to_vec(), [-70_000.0, 3.0]),
    ] {
        let good = row(2, &values).repeat(2);
        folder.write(name, &good);
        folder.run(&format!("build {name} index"));
        assert_eq!(folder.rows("index"), [(0, wanted.into()), (1, wanted.into())].into());
        for (rest, message) in [
            (row(2, &values[1..]), "it is cut short at row 2"),
            (row(7, &values), "row 2 has dimension 7, but row 0 has 2"),
            ([row(1, &values[..values.len() / 2]), good.clone()].concat(), "row 2 has dimension 1"),
        ] {
            folder.write(name, [good.clone(), rest].concat());
            folder.refuses(&format!("build {name} index"), &format!("{name}: {message}"));
        }
    }
    folder.write("a.fvecs", row(-1, &[]));
    folder.refuses("build a.fvecs index", "row 0 has dimension -1");
}

#[test]
fn an_ann_benchmarks_file_gives_rows_queries_truth_and_metric() {
    let folder = Folder::with_fixtures();
    let set = "saved/tiny-4-angular.hdf5";
    assert!(folder.run(&format!("build {set} index")).contains("60 x 4 f32, cosine"));
    assert_eq!(folder.json(&format!("search index {set}")).len(), 5);

    let lines = folder.json(&format!("bench {set} --efforts 2,1,4 --plot curve.svg"));
    let facts = ["set", "metric", "recall"].map(|key| lines[1][key].clone());
    assert_eq!(facts, [json!("tiny-4-angular"), json!("cosine"), json!(1.0)]);
    let svg = String::from_utf8(folder.read("curve.svg")).unwrap();
    assert!(svg.starts_with("<svg") && svg.contains("recall@10") && svg.matches("<circle").count() == 3);

    folder.refuses(&format!("bench {set} --metric l2"), "are by cosine, not l2");
    folder.refuses(&format!("bench {set} -k 11"), "has 10 neighbours a query");
    folder.refuses(&format!("bench {set} --plot curve.png"), "must end in .svg");
    folder.refuses(&format!("bench {set} --plot curve.svg --modes single"), "needs the batch mode");
}

#[test]
fn an_index_from_faiss_comes_in_and_goes_out_with_its_rows() {
    let folder = Folder::new();
    for name in ["ivf_hashed", "ivf_pq"] {
        let path = format!("{}/../tests/interop/fixtures/{name}.faiss", env!("CARGO_MANIFEST_DIR"));
        folder.write(name, std::fs::read(path).unwrap());
    }
    folder.refuses("import ivf_pq index", "IndexIVFPQ, which holds no whole rows");
    assert_eq!(folder.run("import ivf_hashed index"), "index: 60 x 10 f32, l2, from ivf_hashed\n");
    folder.refuses("export index new --faiss --hnswlib", "cannot be used with");
    assert_eq!(folder.run("export index new --faiss"), "new: 60 x 10 f32, for faiss.read_index\n");
    assert!(folder.read("new").starts_with(b"IxM2"));
    folder.run("import new again");
    assert!(folder.rows("index").contains_key(&((1 << 60) + 3)));
    assert_eq!(folder.rows("again"), folder.rows("index"));

    folder.run("build rows.fbin angles --metric cosine");
    assert!(folder.run("export angles new --faiss").ends_with("normalise its queries\n"));
}
