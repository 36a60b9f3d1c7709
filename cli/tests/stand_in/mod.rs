//! A made-up host, with a stand-in for the NVIDIA driver, on which to run a subprocess.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

static HOST: LazyLock<PathBuf> = LazyLock::new(|| compile("host.c", "host.so", &["-ldl"]));
static DRIVER: LazyLock<PathBuf> = LazyLock::new(|| compile("driver.c", "libcuda.so.550.54.15", &[]));
static BARE: LazyLock<PathBuf> = LazyLock::new(|| compile("driver.c", "libcuda.so.470.82.01", &["-DBARE"]));

fn compile(source: &str, name: &str, flags: &[&str]) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stand_in").join(source);
    // Another test process may have the last one loaded, so it is replaced whole.
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let new = folder.path().join(name);
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut cc = Command::new("cc");
    assert!(
        cc.args(["-shared", "-fPIC", "-o"]).args([&new, &source]).args(flags).status().unwrap().success()
    );
    fs::rename(new, &library).unwrap();
    library
}

/// At first it has no GPU and no driver.
pub struct Host {
    root: TempDir,
    environment: Vec<(&'static str, String)>,
}

impl Host {
    pub fn new() -> Self {
        Self { root: TempDir::new().unwrap(), environment: Vec::new() }
    }

    /// One GPU, and a driver that starts.
    pub fn with_gpu() -> Self {
        Self::new().file("dev/nvidia0", "").driver()
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        fs::write(self.place(path), text).unwrap();
        self
    }

    pub fn driver(self) -> Self {
        self.install(&DRIVER)
    }

    /// A driver with next to none of the calls.
    pub fn bare_driver(self) -> Self {
        self.install(&BARE)
    }

    pub fn failing(self, call: &str, code: u32) -> Self {
        self.env("STAND_IN_CALL", call).env("STAND_IN_CODE", code)
    }

    pub fn env(mut self, name: &'static str, value: impl ToString) -> Self {
        self.environment.push((name, value.to_string()));
        self
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env("LD_PRELOAD", &*HOST)
            .env("LD_LIBRARY_PATH", self.root.path().join("lib"))
            .env("STAND_IN_ROOT", self.root.path())
            .env_remove("CUDA_VISIBLE_DEVICES")
            .envs(self.environment.clone());
        command
    }

    fn install(self, library: &Path) -> Self {
        std::os::unix::fs::symlink(library, self.place("lib/libcuda.so.1")).unwrap();
        self
    }

    fn place(&self, path: &str) -> PathBuf {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}
