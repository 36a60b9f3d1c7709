//! Files of ids, as people save them.

use crate::Folder;

#[test]
fn ids_are_found_beside_other_columns() {
    let folder = Folder::new();
    folder.write("two.jsonl", "[1]\n[2]\n");
    for text in [
        "30,\n10,\n",
        "30,\n10",
        "sep=,\r\nid\r\n30\r\n10\r\n",
        "\u{feff}\"sep=;\"\n30;a,b\n10;c,d\n",
        "30,cat\n10,\"two\nlines\"\n",
        "cat\t30\ndog\t10\n",
        "30 1.0\n  10   0.5\n",
        "doc id\n30\n10\n",
        "Our tenant\n\nlabel,doc_id\n1,30\n2,10\n",
        "sku,name\n30,cat\n10,dog\n",
        ",0\n0,30\n1,10\n",
        "query,rank,id,distance\n0,1,30,0.0\n0,2,10,1.0\n",
    ] {
        folder.write("ids.csv", text);
        folder.run("build two.jsonl index --ids ids.csv");
        assert_eq!(folder.rows("index"), [(30, vec![1.0]), (10, vec![2.0])].into(), "{text}");
    }
}

#[test]
fn ids_in_doubt_are_refused() {
    let folder = Folder::with_index();
    for (text, message) in [
        ("0,3\n1,2\n", r#"line 1 has "0,3", so the ids could be in any of the columns "0", "1""#),
        ("2\n1,234\n3\n", r#"line 2 has "1,234""#),
        ("1 2 3\n", "put one id on each line"),
        ("doc_id,user_id\n1,2\n", r#"any of the columns "doc_id", "user_id""#),
        ("doc_id,stars\nabc,2\n", r#"line 2: it has "abc""#),
        ("abc,cat\ndef,dog\n", r#"line 1: it has "abc""#),
        ("-2,cat\n3,dog\n", r#"line 1: it has "-2""#),
        ("1,cat\n,dog\n", r#"line 2: it has """#),
        ("1,\"cat\n2,dog\n", "line 1: a quotation mark opens a cell"),
    ] {
        folder.write("ids.csv", text);
        folder.refuses("remove index --ids ids.csv", message);
    }
}
