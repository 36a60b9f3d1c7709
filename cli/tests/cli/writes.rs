//! `add`, `remove`, `compact`, `get` and `verify`, and what guards a file while it is written.

use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Output, Stdio};

use serde_json::json;

use crate::{Folder, bin, floats};

#[test]
fn rows_are_added_replaced_removed_and_erased() {
    let folder = Folder::new();
    let rows = Vec::from_iter((0..120).map(|at| at as f32 + 0.123));
    folder.write("forty.fbin", bin(40, 3, &floats(&rows)));
    folder.run("build forty.fbin index");
    let is_stored = |value: f32| folder.read("index").windows(4).any(|bytes| bytes == value.to_le_bytes());

    folder.write("id.txt", "50\n");
    folder.write("two.jsonl", "{\"id\":50,\"v\":[9,9,9]}\n{\"id\":51,\"v\":[8,8,8]}\n");
    assert_eq!(
        folder.run("add index query.u8bin --ids id.txt"),
        "index: 1 added, 0 replaced on cpu; it has 41 rows\n"
    );
    assert_eq!(folder.json("search index query.u8bin -k 1 --allow id.txt")[0]["distances"], json!([0.0]));
    folder.refuses("add index query.u8bin", "query.u8bin need ids");
    folder.refuses("add index two.jsonl", "cannot add two.jsonl");
    let report = folder.json("add index two.jsonl --replace");
    assert_eq!(report, [json!({"added": 1, "replaced": 1, "rows": 42, "backend": "cpu"})]);
    assert_eq!(folder.run("get index --ids id.txt"), "{\"id\":50,\"vector\":[9.0,9.0,9.0]}\n");

    folder.write("gone.txt", "7\n7\n999\n");
    let report = folder.json("remove index --ids gone.txt");
    assert_eq!(report, [json!({"removed": 1, "absent": 1, "rows": 41, "backend": "cpu"})]);
    folder.refuses("get index --ids gone.txt", "such as 7");
    assert!(folder.json("info index")[0]["removed"] == 2 && is_stored(rows[21]));

    let before = folder.rows("index");
    assert_eq!(folder.json("compact index")[0]["erased"], 2);
    assert!(folder.json("info index")[0]["removed"] == 0 && !is_stored(rows[21]));
    assert_eq!(folder.rows("index"), before);
    assert_eq!(folder.run("verify index"), "index: sound, with 41 rows reachable\n");

    let mut bytes = folder.read("index");
    *bytes.iter_mut().nth_back(100).unwrap() ^= 1;
    folder.write("index", bytes);
    folder.refuses("verify index", "is damaged");
    folder.refuses("remove missing --ids gone.txt", "missing");
}

#[test]
fn a_command_that_waits_for_its_turn_says_so() {
    let folder = Folder::with_index();
    folder.write("gone.txt", "1");
    let on_cpu = warpwalk::LoadOptions::new().device(warpwalk::Device::Cpu);
    let waiter = warpwalk::Index::update_file(folder.path("index"), &on_cpu, |index| {
        let mut waiter = folder
            .command("remove index --ids gone.txt")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut said = String::new();
        BufReader::new(waiter.stderr.as_mut().unwrap()).read_line(&mut said)?;
        assert!(said.starts_with("waiting for another writer of /") && said.ends_with("index\n"), "{said}");
        index.remove(&[0])?;
        anyhow::Ok(waiter)
    });
    assert!(waiter.unwrap().wait().unwrap().success());
    assert_eq!(Vec::from_iter(folder.rows("index").into_keys()), [2, 3]);
}

#[test]
fn commands_that_write_one_file_at_once_lose_no_change() {
    let folder = Folder::with_index();
    folder.write("gone.txt", "0\n");
    let mut lines =
        vec!["tune index query.u8bin --recall 0.9".to_owned(), "remove index --ids gone.txt".into()];
    for id in 10..18 {
        folder.write(&format!("{id}.txt"), id.to_string());
        lines.push(format!("add index query.u8bin --ids {id}.txt"));
    }
    let children =
        Vec::from_iter(lines.iter().map(|line| folder.command(line).stdout(Stdio::null()).spawn().unwrap()));
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    assert!(folder.rows("index").into_keys().eq((1..4).chain(10..18)));
    assert_ne!(folder.json("info index")[0]["effort"], 1.0);
}

/// Runs `line` with room for 40 bytes in a file. Past that, it is killed, or else its writes fail.
fn run_short_of_room(folder: &Folder, line: &str, killed: bool) -> Output {
    let limit = move || {
        // SAFETY: each call is given valid arguments, and changes only the child.
        unsafe {
            libc::signal(libc::SIGXFSZ, if killed { libc::SIG_DFL } else { libc::SIG_IGN });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 40, rlim_max: 40 });
        }
        Ok(())
    };
    // SAFETY: `limit` only makes system calls, so it may run between fork and exec.
    unsafe { folder.command(line).pre_exec(limit).output() }.unwrap()
}

#[test]
fn a_full_disk_or_a_kill_during_a_save_leaves_the_old_file() {
    let folder = Folder::with_index();
    folder.write("id.txt", "9\n");
    let outs = ["old.csv", "old.npz", "old.parquet"];
    outs.iter().for_each(|name| folder.write(name, "old"));
    let writes =
        ["add index query.u8bin --ids id.txt", "build query.u8bin index", "tune index rows.fbin --recall 1"];
    let searches = outs.map(|name| (format!("search index rows.fbin --out {name}"), name));
    for (line, target) in writes.map(|line| (line.to_owned(), "index")).into_iter().chain(searches) {
        let files = folder.files();
        let old = folder.read(target);
        let output = run_short_of_room(&folder, &line, false);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains(&format!("cannot write {target}")),
            "{said}"
        );
        assert!(folder.files() == files, "{line} changed a file, or left one behind");

        assert_eq!(run_short_of_room(&folder, &line, true).status.signal(), Some(libc::SIGXFSZ));
        assert_eq!(folder.read(target), old);
        // The dead command holds no lock.
        folder.run(&line);
        assert_ne!(folder.read(target), old);
    }
}
