//! Word vectors, as GloVe, word2vec and fastText write them.

use crate::Folder;

const TOKENS: [&str; 16] = [
    "[", ",", "\"", "the", "2010", "nan", "\"", ". . .", "#", "\u{85}", "a\u{a0}1", "", "1,000", "at a@b.c",
    "total", "|",
];

#[test]
fn every_line_is_a_row_whatever_its_token() {
    let folder = Folder::new();
    let rows = Vec::from_iter((0..40).map(|row| Vec::from_iter((0..12).map(|at| (row * at) as f32 - 7.25))));
    for (name, header, end) in [
        ("glove.txt", "", "\n"),
        ("word2vec.txt", "40 12\n", " \n"),
        ("fasttext.VEC", "\u{feff}40 12\r\n", " \r\n"),
        ("bare.vec", "", "\n"),
    ] {
        for first in [0, 2, 4, 7] {
            let line = |(token, row): (&&str, &Vec<f32>)| {
                format!("{token} {}{end}", Vec::from_iter(row.iter().map(f32::to_string)).join(" "))
            };
            let lines = TOKENS.iter().cycle().skip(first).zip(&rows).map(line);
            folder.write(name, header.to_owned() + &String::from_iter(lines));
            folder.run(&format!("build {name} index"));
            assert_eq!(folder.rows("index"), (0..).zip(rows.clone()).collect(), "{name} from {first}");
        }
    }
}

#[test]
fn tokens_that_are_numbers_may_be_the_ids() {
    let folder = Folder::new();
    folder.write("nodes.txt", "2 3\n34 0.5 1.5 2.5\n1 3.5 4.5 5.5\n");
    folder.run("build nodes.txt index --id-column 0 --column 2..3");
    assert_eq!(folder.rows("index"), [(34, vec![1.5, 2.5]), (1, vec![4.5, 5.5])].into());
}

#[test]
fn a_table_with_spaces_is_not_taken_for_word_vectors() {
    let folder = Folder::new();
    for (text, column) in [
        ("2 1.5\n3 4.5\n", "0..1"),
        ("word 0 1\na 2 1.5\nb 3 4.5\n", "0..1"),
        ("2.0, 1.5\n3.0, 4.5\n", "0..1"),
        ("a,2 1.5 0\nb,3 4.5 0\n", "1"),
    ] {
        folder.write("rows.txt", text);
        folder.run(&format!("build rows.txt index --column {column}"));
        let rows = folder.rows("index");
        assert!(rows.len() == 2 && rows[&1].starts_with(&[3.0, 4.5]), "{text}: {rows:?}");
    }
}

#[test]
fn bad_word_vectors_are_refused_with_their_cause() {
    let folder = Folder::new();
    for (text, message) in [
        ("3 2\na 0.5 1.5\nb 2.5 3.5\n", "it has 2 rows, but its first line promises 3"),
        ("1 2\na 0.5 1.5\nb 2.5 3.5\n", "it has 2 rows, but its first line promises 1"),
        ("2 2\na 0.5 1.5\n7 2.5\n", "line 3 (row 1): it has 1 values after its token"),
        ("a 0.5 1.5\nb 2.5 3.5 4.5\n", "line 2 (row 1): it has more than 2 values"),
        ("a 0.5 1.5\nb n/a 3.5\n", "line 2 (row 1): it has \"n/a\" before its last 1 values"),
        ("a 7 0.5 1.5\nb 9 2.5 3.5\n", "column \"1\" may hold ids or labels"),
    ] {
        folder.write("words.vec", text);
        folder.refuses("build words.vec index", message);
    }
}
