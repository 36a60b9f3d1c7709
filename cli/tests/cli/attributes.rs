//! `--attributes` and `--where`.

use serde_json::{Value, json};

use crate::Folder;

const COLUMNS: &str = "--attributes tenant,time,score,tags";

const CSV: &str = "id,tenant,time,score,tags,d0,d1,d2\n\
    10,acme,5,0.5,\"['new', 'on sale']\",1,2,3\n\
    11,007,150,1,[],4,5,6\n\
    12,acme,200,-2.5,\"[\"\"new\"\"]\",7,8,9\n\
    13,\"a,b\",250,8,\"old, new\",0,100,28\n";

fn with_index() -> Folder {
    let folder = Folder::with_fixtures();
    folder.write("rows.csv", CSV);
    folder.run(&format!("build rows.csv index {COLUMNS}"));
    folder
}

fn stored(folder: &Folder, index: &str) -> Vec<Value> {
    folder.run(&format!("get {index}")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The hits of `query.u8bin`, or the message.
fn search(folder: &Folder, tests: &[&str]) -> Result<Value, String> {
    let mut command = folder.command("search index query.u8bin --json");
    let output = command.args(tests.iter().flat_map(|test| ["--where", test])).output().unwrap();
    match output.status.success() {
        true => Ok(serde_json::from_slice::<Value>(&output.stdout).unwrap()["ids"].take()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

#[test]
fn every_format_gives_the_same_attributes() {
    let folder = with_index();
    let wanted = stored(&folder, "index");
    let first = json!({"id": 10, "vector": [1.0, 2.0, 3.0], "tenant": "acme", "time": 5, "score": 0.5, "tags": ["new", "on sale"]});
    assert_eq!(
        (&wanted[0], &wanted[1]["tenant"], &wanted[3]["tags"]),
        (&first, &json!("007"), &json!(["new", "old"]))
    );
    folder.write("rows.jsonl", folder.run("get index"));
    folder.write(
        "german.csv",
        "Export\n\nID;Tenant;Time;Score;Tags;d0;d1;d2\n10;acme;5;0,5;['new' 'on sale'];1;2;3\n11;007;150;1;;4;5;6\n\n\
         12;acme;200;-2,5;{new};7;8;9\n13;a,b;250.0;8;{'old', 'new'};0;100;28\n",
    );
    for file in ["rows.jsonl", "german.csv", "saved/attributes.parquet"] {
        folder.run(&format!("build {file} other --attributes tenant,time:integer --attributes score,tags"));
        assert_eq!(stored(&folder, "other"), wanted, "{file}");
    }
    folder.run("build saved/attributes.npz other --attributes time,score");
    let numbers =
        |rows: &[Value]| Vec::from_iter(rows.iter().map(|row| [row["time"].clone(), row["score"].clone()]));
    assert_eq!(numbers(&stored(&folder, "other")), numbers(&wanted));
    assert_eq!(folder.json("info other")[0]["attributes"], json!({"time": "integers", "score": "floats"}));
}

#[test]
fn all_tests_must_hold() {
    let folder = with_index();
    let cases: [(&[&str], Value); 8] = [
        (&["time>=100"], json!([11, 12, 13])),
        (&["Tenant = acme", "time > 5"], json!([12])),
        (&["tenant==007"], json!([11])),
        (&["tenant != 'acme'", "score<8"], json!([11])),
        (&["tenant in ('a,b', 007)"], json!([11, 13])),
        (&["time IN 5,200.0", "score<=-2.5"], json!([12])),
        (&["tags contains on sale"], json!([10])),
        (&["tenant='acme or zenith'"], json!([])),
    ];
    for (tests, ids) in cases {
        assert_eq!(search(&folder, tests), Ok(ids), "{tests:?}");
    }
    for (test, message) in [
        ("when>1", "no attribute \"when\", only \"tenant\""),
        ("time>soon", "\"time\" holds integers, and cannot be compared with \"soon\""),
        ("tenant<b", "have no order"),
        ("tenant=acme and time>5", "one --where for each test"),
        ("tenant='acme' or tenant='b'", "one --where for each test"),
        ("time", "it needs one of"),
    ] {
        let said = search(&folder, &[test]).unwrap_err();
        assert!(said.contains(message), "{said}");
    }
}

#[test]
fn added_rows_take_the_types_of_the_index_and_are_appended() {
    let folder = with_index();
    let before = folder.read("index");
    folder.write("ids", "11\n");
    folder.run("remove index --ids ids");
    folder.write("more.csv", "id,tenant,time,score,tags,d0,d1,d2\n14,42,1,2,x,1,2,4\n");
    folder.refuses("add index more.csv --column d0..d2", "needs attribute \"tenant\"");
    folder.run("add index more.csv --attributes TENANT,time,score,tags");
    folder.write("later.csv", "id,time,d0,d1,d2\n14,999,1,2,4\n");
    folder.run("add index later.csv --replace --attributes time");
    assert_eq!(search(&folder, &["tenant=42", "time=999", "tags contains x"]), Ok(json!([14])));
    assert!(folder.read("index")[64..].starts_with(&before[64..]));
}

#[test]
fn a_wrong_column_is_named() {
    let folder = with_index();
    folder.refuses("build rows.csv other --attributes owner", "no column or array \"owner\"");
    folder.refuses("build rows.fbin other --attributes time", "no named columns");
    folder.refuses("build saved/attributes.parquet other --attributes gaps", "row 2 has a null");
    folder
        .refuses("build saved/attributes.parquet other --attributes vector", "no integers, floats, strings");
    for (cell, shown) in [("", "\"\""), ("soon", "\"soon\""), ("\"1,500\"", "\"1,500\"")] {
        folder.write("bad.csv", CSV.replace("200", cell));
        folder.refuses(
            &format!("build bad.csv other {COLUMNS}"),
            &format!("row 2 has {shown} for attribute \"time\""),
        );
    }
}
