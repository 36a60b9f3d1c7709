//! The options that say where an index lives, and the ways between there and its file.

use std::path::{Path, PathBuf};

use anyhow::Result;
use warpwalk::{BuildOptions, Device, Index, LoadOptions, Metric, SaveOptions};

use crate::progress::{Bar, is_interrupted};

#[derive(clap::Args)]
pub struct DeviceArg {
    /// auto, cpu or cuda:N; auto takes the CPU only where there is no GPU
    #[arg(long, default_value_t)]
    pub device: Device,
}

#[derive(clap::Args)]
pub struct PlacementArgs {
    #[command(flatten)]
    device: DeviceArg,
    /// Keep the full rows in host memory: far less GPU memory, and slower
    #[arg(long)]
    pub rows_on_host: bool,
    /// Keep the full rows on disk: far less memory of any kind, and slower still
    #[arg(long, conflicts_with = "rows_on_host")]
    pub rows_on_disk: bool,
}

impl PlacementArgs {
    pub fn build_options(&self, metric: Metric) -> BuildOptions {
        let options = BuildOptions::new(metric).device(self.device.device);
        options.rows_on_host(self.rows_on_host).rows_on_disk(self.rows_on_disk)
    }

    pub fn load(&self, path: &Path) -> Result<Index> {
        let bar = Bar::new("loading");
        Ok(Index::load(path, &self.options().progress(bar.reporter()))?)
    }

    /// Loads the file, lets `change` write to the index, and saves it, as one turn.
    pub fn update<T>(&self, path: &Path, change: impl FnOnce(&Index) -> Result<T>) -> Result<T> {
        let bar = Bar::new("loading");
        let options = self.options().temp_dir(folder_of(path)).progress(bar.reporter());
        Index::update_file(path, &options.cancel_when(is_interrupted), |index| {
            bar.begin("working");
            change(index).inspect(|_| bar.begin("saving"))
        })
    }

    fn options(&self) -> LoadOptions {
        let options = LoadOptions::new().device(self.device.device);
        options.rows_on_host(self.rows_on_host).rows_on_disk(self.rows_on_disk)
    }
}

pub fn save(index: &Index, path: &Path) -> Result<()> {
    let bar = Bar::new("saving");
    Ok(index.save_with(path, &SaveOptions::new().progress(bar.reporter()).cancel_when(is_interrupted))?)
}

/// For rows on their way to the index file `path`. The system's own temporary folder may be small, or in memory.
pub fn folder_of(path: &Path) -> PathBuf {
    Path::new(".").join(path).with_file_name("")
}
