//! The `warpwalk` command, run as a user runs it.

mod attributes;
mod bench;
mod commands;
mod datasets;
mod formats;
mod ids;
mod interrupts;
mod memory;
mod readers;
mod searches;
mod text;
mod words;
mod writes;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// Four rows of three. From `[1, 2, 4]`, their squared distances are 1, 22, 97 and 10,181.
const ROWS: [u8; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 100, 28];

/// A scratch folder that commands run in, with any GPU hidden.
struct Folder(tempfile::TempDir);

impl Folder {
    /// Holds `rows.fbin` and `query.u8bin`.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("rows.fbin", bin(4, 3, &floats(&ROWS.map(f32::from))));
        folder.write("query.u8bin", bin(1, 3, &[1, 2, 4]));
        folder
    }

    /// Also holds `index`, built on `rows.fbin`.
    fn with_index() -> Self {
        let folder = Self::new();
        folder.run("build rows.fbin index");
        folder
    }

    /// Also holds the fixtures, in `saved/`.
    fn with_fixtures() -> Self {
        let folder = Self::new();
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"), folder.path("saved")).unwrap();
        folder
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpwalk"));
        command.args(line.split(' ')).current_dir(&self.0).env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Vec<Value> {
        self.run(&format!("{line} --json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// What a command that succeeds says on standard error.
    #[track_caller]
    fn notes(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Every row of an index, by its id.
    fn rows(&self, index: &str) -> BTreeMap<u64, Vec<f32>> {
        #[derive(serde::Deserialize)]
        struct Row {
            id: u64,
            vector: Vec<f32>,
        }
        let row = |line| serde_json::from_str(line).map(|Row { id, vector }| (id, vector)).unwrap();
        self.run(&format!("get {index}")).lines().map(row).collect()
    }

    /// The command must fail with `message`, without a panic, and change no file.
    #[track_caller]
    fn refuses(&self, line: &str, message: &str) {
        let before = self.files();
        let output = self.command(line).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(matches!(output.status.code(), Some(1 | 2)), "{line}: {}: {said}", output.status);
        assert!(said.contains(message), "{line}: {said:?} lacks {message:?}");
        assert!(self.files() == before, "{line} changed a file");
    }

    fn files(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let paths = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).ok())).collect();
        files.sort();
        files
    }
}

fn bin(rows: u32, dim: u32, values: &[u8]) -> Vec<u8> {
    [&rows.to_le_bytes(), &dim.to_le_bytes(), values].concat()
}

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}
