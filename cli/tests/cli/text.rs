//! Tables and JSON Lines, as people save and type them.

use crate::Folder;

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    for (text, options) in [
        ("id,x,y\n10,1.5,-2\n11,0.25,4.5\n", ""),
        ("\u{feff}ID , X , Y\r\n\r\n10, 1.5, -2\r\n , , \r\n11, 0.25, 4.5", ""),
        ("id,x,y,\r10.0,15e-1,-2,\r11,0.25,4.5,\r,,,\r", ""),
        ("My vectors,,\n,,\nid,x,y\n\"10\",\"1.5\",\"-2\"\n11,0.25,4.5\n", ""),
        ("sep=;\nid;x;y\n10;1,5;-2\n11;0,250;4,5\n", ""),
        ("sep=,\nid,x,y,a;b\n10,1.5,-2,c;d\n11,0.25,4.5,e;f\n", ""),
        ("id,x,y\n10,\"1,5\",-2\n11,\"0,25\",\"4,5\"\n", ""),
        ("# id\tx\ty\n10\t1.5\t-2\n11\t0.25\t4.5\n", ""),
        (",Unnamed: 0,x,note,y,id\n0,0,1.5,a,-2,10\n1,1,0.25,,4.5,11\n", ""),
        ("id,0,1\n10,1.5,-2\n11,0.25,4.5\n", ""),
        ("10 cat 1.5 -2\n11 dog 0.25 4.5\n", " --id-column 0"),
        ("y,label,x,n\n-2,1,1.5,10\n4.5,1,0.25,11\n", " --column x,y --id-column N"),
        ("id,v\n10,\"{1.5,-2}\"\n11,[ 0.25  4.5 ]\n", ""),
    ] {
        folder.write("rows.CSV", text);
        folder.run(&format!("build rows.CSV index{options}"));
        assert_eq!(folder.rows("index"), [(10, vec![1.5, -2.0]), (11, vec![0.25, 4.5])].into(), "{text}");
    }
}

#[test]
fn a_first_line_that_counts_is_a_header_only_if_it_is_unlikely_as_a_row() {
    let folder = Folder::new();
    for (text, rows) in [("0,1,2\n", 1), ("1,2,3\n4,5,6\n", 2), ("1,2,3,4,5,6,7,8\n9,9,9,9,9,9,9,9\n", 1)] {
        folder.write("rows.csv", text);
        folder.run("build rows.csv index");
        assert_eq!(folder.rows("index").len(), rows, "{text}");
    }
}

#[test]
fn a_column_that_may_be_ids_is_not_taken_for_a_dimension() {
    let folder = Folder::new();
    for (text, message) in [
        ("1001,0.5,0.25\n1007,0.1,0.2\n", "by --column '0..2', or without by --column '1..2'"),
        ("0.5,0.25,3\n0.1,0.2,3\n", r#"column "2" may hold ids or labels"#),
        ("0,7,9\n1,3,200\n2,8,0\n", r#"column "0" may"#),
        ("30,1,0\n10,0,1\n20,0,0\n", r#"column "0" may"#),
        ("x,sku,y\n0.5,77,1.5\n0.1,32,2.5\n", r#"column "sku" may"#),
        ("d0,d1,price\n0.5,1,1.5\n0.1,2,2.5\n", "without by --column 'd0..d1'"),
    ] {
        folder.write("rows.csv", text);
        folder.refuses("build rows.csv index", message);
    }
    folder.write("rows.csv", "docId,x,y,z\n5,0.5,1.5,2.5\n");
    assert!(folder.notes("build rows.csv index").contains(r#"have 3 columns, and leave out "docId""#));
    // The index's dimension settles the doubt.
    folder.write("query.csv", "1,1.5,2.5\n");
    assert_eq!(folder.json("search index query.csv")[0]["distances"][0], 0.25);
}

#[test]
fn numbered_columns_are_read_in_the_order_of_their_numbers() {
    const BY_NAME: [u8; 12] = [0, 1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9];
    const SHUFFLED: [u8; 12] = [7, 11, 0, 3, 9, 1, 10, 2, 8, 4, 6, 5];
    let folder = Folder::new();
    let value = |at: u8| f32::from(at) + 0.5;
    let row = Vec::from_iter((0..12).map(value));
    for (pattern, order) in
        [("d#", BY_NAME), ("#", BY_NAME), ("v[#]", BY_NAME), ("d#", SHUFFLED), ("#", SHUFFLED)]
    {
        let names = order.map(|at| pattern.replace('#', &at.to_string())).join(",");
        let values = order.map(|at| value(at).to_string()).join(",");
        folder.write("rows.csv", format!("{names},id\n{values},7\n"));
        let range = format!(" --column {}..{}", pattern.replace('#', "0"), pattern.replace('#', "11"));
        for options in ["", &range] {
            assert!(
                folder
                    .notes(&format!("build rows.csv index{options}"))
                    .contains("the order of their numbers")
            );
            assert_eq!(folder.rows("index"), [(7, row.clone())].into(), "{names}");
        }
        folder.write("clean.jsonl", format!("{row:?}"));
        folder.run("build clean.jsonl index");
        assert_eq!(folder.json("search index rows.csv")[0]["distances"][0], 0.0, "{names}");
        folder.run("add index rows.csv");
        assert_eq!(folder.rows("index")[&7], row, "{names}");
    }
    folder.write("rows.csv", "y,x\n0.5,1.5\n");
    assert!(folder.notes("build rows.csv index").contains(r#"only by their order, here "y", "x""#));
}

#[test]
fn a_bad_table_is_refused_with_its_cause() {
    let folder = Folder::new();
    for (text, message) in [
        ("x,y\r\n\r\n0.5,1.5\r\n\r\n0.5,n/a\r\n", r#"rows.csv: line 5 (row 1): column "y": it has "n/a""#),
        ("n/a,1.5\n0.5,1.5\n", r#"line 1 (row 0): column "0": it has "n/a""#),
        ("x,y\n0.5,1.5\n0.5\n", r#"line 3 (row 1): column "y": a value is missing"#),
        ("x,y\n0.5,1.5\n0.5,1.5,2.5\n", "line 3 (row 1): it has 3 cells"),
        ("d0,d1,d2\n0.5,1.5,\n", r#"column "d2": a value is missing"#),
        ("x,y\n0.5,12%\n0.5,13%\n", r#"it has "12%""#),
        ("x,y\n0.5,NaN\n", "row 0 has NaN in column 1"),
        ("x\ty\n1,234\t5\n", r#"the comma in "1,234" may mark decimals or thousands"#),
        ("x;y\n1,234;5.5\n", r#"it has "1,234""#),
        ("name,x,y\na,0.5,1.5\nTotal,0.5,1.5\n", "its last row is a total"),
        ("id,x\n1.23457E+11,0.5\n", "may be rounded"),
        ("id,x\n9007199254740993.0,0.5\n", "may be rounded"),
        ("id,x\nabc,0.5\n", "--row-numbers"),
        ("id,x\n4,0.5\n4,1.5\n", "row 1 repeats id 4 of row 0"),
        ("id,v\n1,[0.5 ... 0.25]\n", "NumPy shortened the vector"),
        ("v\n\"[1, 2]\"\n\"[1, 2\"\n", "line 3 (row 1): column \"v\": the vector has no closing bracket"),
        ("v\n[1 2]\n[1 2 3]\n", "line 3 (row 1): it has 3 values, but row 0 has 2"),
        ("a,b\n[1 2],[3 4]\n", r#"could be any of "a", "b""#),
        ("name,text\na,b\n", r#"in each row: it has "name", "text""#),
        ("d0,d1,v\n0.5,1.5,1 2 3\n", "could be 'v' or 'd0..d1'"),
        ("0,1\n1,0\n", "may be pandas's header or a row"),
        ("a\t0.5\n\"\t1.5\nb\t2.5\n\"\t3.5\n", "line 2 (row 1): a quotation mark opens a cell"),
        ("x,y,text\n0.5,1.5,\"a\n2.5,3.5,b\n", "line 2 (row 0): a quotation mark opens a cell"),
        ("x,y\n", "it has a header but no rows"),
        ("\n,,\n", "it has no rows"),
    ] {
        folder.write("rows.csv", text);
        folder.refuses("build rows.csv index", message);
    }
}

#[test]
fn json_lines_are_lists_or_objects() {
    let folder = Folder::new();
    for text in [
        "\u{feff}[1.5, -2]\r\n \r\n[0, 1e1]",
        "{\"v\":[1.5,-2],\"Id\":\"0\",\"tags\":[\"a\"]}\n{\"Id\":1,\"v\":[0,10]}\n",
    ] {
        folder.write("rows.jsonl", text);
        folder.run("build rows.jsonl index");
        assert_eq!(folder.rows("index"), [(0, vec![1.5, -2.0]), (1, vec![0.0, 10.0])].into());
    }
    for (text, message) in [
        ("[1,2]\n\n[1]\n", "rows.jsonl: line 3 (row 1): it has 1 values"),
        ("{\"v\":[1]}\n{\"w\":[1]}\n", "line 2 (row 1): it has no \"v\""),
        ("{\"v\":[null,1]}\n", "line 1 (row 0): invalid type: null"),
        ("{\"v\":[1,NaN]}\n", "NaN"),
        ("{\"v\":[1],\"w\":[2]}\n", "could be any of \"v\", \"w\""),
        ("{\"v\":[1],\"id\":18446744073709551616}\n", "18446744073709551616"),
        ("[\n{\"v\":[1]}\n]\n", "each line must be one JSON object or list"),
    ] {
        folder.write("rows.jsonl", text);
        folder.refuses("build rows.jsonl index", message);
    }
}
