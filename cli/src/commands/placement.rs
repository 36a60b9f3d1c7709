//! The options that say where an index lives.

use warpwalk::{BuildOptions, Device, LoadOptions, Metric};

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
}

impl PlacementArgs {
    pub fn options(&self) -> LoadOptions {
        LoadOptions::new().device(self.device.device).rows_on_host(self.rows_on_host)
    }

    pub fn build_options(&self, metric: Metric) -> BuildOptions {
        BuildOptions::new(metric).device(self.device.device).rows_on_host(self.rows_on_host)
    }
}
