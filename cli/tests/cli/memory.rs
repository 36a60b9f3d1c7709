//! Files that hold more than fits in memory, or more than an index takes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::readers::npy;
use crate::{Folder, bin};

/// The address space of a command.
const CAP: u64 = 200 << 20;

/// Writes `start`, and then zeros that take no room on disk.
fn write_sparse(folder: &Folder, name: &str, start: &[u8], zeros: u64) {
    let mut file = File::create(folder.path(name)).unwrap();
    file.write_all(start).unwrap();
    file.set_len(start.len() as u64 + zeros).unwrap();
}

/// Writes an array of `CAP` zero bytes, whose header claims `shape`.
fn write_npz(folder: &Folder, name: &str, shape: &str) {
    let mut archive = ZipWriter::new(File::create(folder.path(name)).unwrap());
    archive
        .start_file("rows.npy", SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
        .unwrap();
    archive.write_all(&npy("'|u1'", false, shape, &[])).unwrap();
    io::copy(&mut io::repeat(0).take(CAP), &mut archive).unwrap();
    archive.finish().unwrap();
}

#[track_caller]
fn refuses_within_cap(folder: &Folder, line: &str, message: &str) {
    let state = || (fs::read_dir(&folder.0).unwrap().count(), folder.read("index"));
    let before = state();
    let limit = || {
        // SAFETY: the call is given valid arguments, and changes only the child.
        unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: CAP, rlim_max: CAP }) };
        Ok(())
    };
    let mut command = folder.command(line);
    // Each thread takes address space for its stack and its heap.
    command.env("RAYON_NUM_THREADS", "1").env("MALLOC_ARENA_MAX", "1");
    // SAFETY: `limit` only makes a system call, so it may run between fork and exec.
    let output = unsafe { command.pre_exec(limit) }.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(message), "{line}: {}: {said}", output.status);
    assert!(state() == before, "{line} changed the index, or left a file behind");
}

#[test]
fn a_file_that_does_not_fit_in_memory_is_an_error() {
    let folder = Folder::with_fixtures();
    folder.run("build rows.fbin index");
    write_sparse(&folder, "big.u8bin", &bin(25_600, 8192, &[]), CAP);
    // Each of these fits once, but not beside its transpose or its decoded text.
    write_sparse(&folder, "columns.npy", &npy("'|u1'", true, "(12800, 8192)", &[]), CAP / 2);
    write_sparse(&folder, "utf16.jsonl", b"\xff\xfe", CAP / 2);
    write_npz(&folder, "big.npz", "(25600, 8192)");
    for input in [
        "saved/huge.parquet --column big",
        "saved/page.parquet",
        "saved/huge.h5 --column big",
        "big.u8bin",
        "big.npz",
        "columns.npy",
        "utf16.jsonl",
    ] {
        let message = format!("cannot read {}: out of memory", input.split(' ').next().unwrap());
        for command in
            ["build INPUT index", "add index INPUT", "search index INPUT", "tune index INPUT --recall 1"]
        {
            // A build reads in batches, so it may be the index that has no room.
            let message = if command.starts_with("build") { "no room" } else { &message };
            refuses_within_cap(
                &folder,
                &format!("{} --device cpu", command.replace("INPUT", input)),
                message,
            );
        }
    }
    refuses_within_cap(&folder, "remove index --ids utf16.jsonl", "cannot read utf16.jsonl: out of memory");
}

#[test]
fn a_header_past_the_limits_is_refused_before_the_body_is_read() {
    let folder = Folder::with_fixtures();
    folder.run("build rows.fbin index");
    for (rows, dim, column, message) in [
        (30_000, 8193, "wide", "the dimension is 8193, but must be from 1 to 8192"),
        (1 << 31, 1, "tall", "there are 2147483648 rows, past the limit of 2147483647"),
    ] {
        let bytes = u64::from(rows) * u64::from(dim);
        let shape = format!("({rows}, {dim})");
        let tensor = format!(r#"{{"v":{{"dtype":"U8","shape":[{rows},{dim}],"data_offsets":[0,{bytes}]}}}}"#);
        let tensor = [&(tensor.len() as u64).to_le_bytes(), tensor.as_bytes()].concat();
        write_sparse(&folder, "a.fbin", &bin(rows, dim, &[]), 4 * bytes);
        write_sparse(&folder, "a.bvecs", &dim.to_le_bytes(), bytes + 4 * u64::from(rows - 1));
        write_sparse(&folder, "a.npy", &npy("'|u1'", false, &shape, &[]), bytes);
        write_sparse(&folder, "a.safetensors", &tensor, bytes);
        write_sparse(&folder, "a.vec", format!("{rows} {dim}\nthe 0.5").as_bytes(), bytes);
        write_npz(&folder, "a.npz", &shape);
        let hdf5 = format!("saved/huge.h5 --column {column}");
        for input in ["a.fbin", "a.bvecs", "a.npy", "a.safetensors", "a.vec", "a.npz", &hdf5] {
            refuses_within_cap(&folder, &format!("build {input} index"), message);
        }
    }
    let names = Vec::from_iter((0..8193).map(|at| format!("d{at}"))).join(",");
    write_sparse(&folder, "a.csv", format!("id,{names}\n7,0.5,").as_bytes(), CAP);
    for input in ["a.csv", "saved/huge.parquet --column wide"] {
        refuses_within_cap(&folder, &format!("build {input} index"), "the dimension is 8193");
    }
}
