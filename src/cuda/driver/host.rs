//! What the host shows of its GPUs, without asking the driver, which may be the broken part.

use std::fs;
use std::path::PathBuf;

use crate::types::Result;

pub(crate) struct Host {
    gpus: usize,
    /// Every GPU's UUID, or none if any is unknown.
    uuids: Vec<String>,
    /// `CUDA_VISIBLE_DEVICES`.
    visible: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exposure {
    /// No sign of a GPU. A driver may still find one.
    Nothing,
    /// `CUDA_VISIBLE_DEVICES` can name no GPU on any host, so the driver need not be loaded.
    AllHidden,
    /// `CUDA_VISIBLE_DEVICES` names a GPU that this host lacks, which hides those that it has.
    OtherNamed,
    Exposed,
}

impl Host {
    pub fn observe() -> Self {
        let uuids = read_each("/proc/driver/nvidia/gpus", "information").map(|text| uuid_in(&text));
        Self {
            gpus: count_gpus(),
            uuids: uuids.collect::<Option<_>>().unwrap_or_default(),
            visible: std::env::var_os("CUDA_VISIBLE_DEVICES").map(|list| list.to_string_lossy().into_owned()),
        }
    }

    /// Only the first entry of the list matters: the driver stops reading at an invalid one.
    pub fn exposure(&self) -> Exposure {
        let first = self.visible.as_deref().map_or("0", |list| list.split(',').next().unwrap_or(list).trim());
        // Like `strtoul`, the driver reads the digits that an entry starts with.
        let digits = first.strip_prefix('+').unwrap_or(first).split(|c: char| !c.is_ascii_digit()).next();
        let named = match digits.and_then(|digits| digits.parse::<usize>().ok()) {
            Some(position) => position < self.gpus,
            None if first.starts_with("MIG-") => true,
            None if first.starts_with("GPU-") => {
                let prefix = first.to_ascii_lowercase();
                self.uuids.is_empty() || self.uuids.iter().any(|uuid| uuid.starts_with(&prefix))
            }
            None => return Exposure::AllHidden,
        };
        match (self.gpus, named) {
            (0, _) => Exposure::Nothing,
            (_, false) => Exposure::OtherNamed,
            (_, true) => Exposure::Exposed,
        }
    }

    pub fn visible(&self) -> &str {
        self.visible.as_deref().unwrap_or_default()
    }
}

fn count_gpus() -> usize {
    let nodes = names("/dev");
    // A container gets the nodes of its own GPUs, under the numbers that they have outside.
    let is_gpu = |name: &&String| name.strip_prefix("nvidia").is_some_and(|n| n.parse::<u32>().is_ok());
    let granted = nodes.iter().filter(is_gpu).count();
    // WSL has one node for the GPUs of every maker, and Windows supplies each maker's libraries.
    let on_wsl = nodes.iter().any(|name| name == "dxg")
        && names("/usr/lib/wsl/lib").iter().any(|name| name.starts_with("libcuda.so"));
    // Nodes are made at the first use, and never if the kernel driver failed to load. A container sees
    // the bus too, but has no claim to what is on it.
    let on_bus = match fs::read_to_string("/proc/self/mounts") {
        Ok(mounts) if has_the_kernels_dev(&mounts) => {
            read_each("/sys/bus/pci/devices", "uevent").filter(|uevent| is_our_gpu(uevent)).count()
        }
        _ => 0,
    };
    granted.max(on_bus).max(on_wsl.into())
}

fn has_the_kernels_dev(mounts: &str) -> bool {
    let mut mounts = mounts.lines().map(|line| line.split(' ').skip(1).take(2).collect::<Vec<_>>());
    mounts.rfind(|mount| mount.first() == Some(&"/dev")).is_some_and(|mount| mount == ["/dev", "devtmpfs"])
}

/// An NVIDIA display controller that is not set aside for a virtual machine.
fn is_our_gpu(uevent: &str) -> bool {
    let has = |start: &str| uevent.lines().any(|line| line.starts_with(start));
    has("PCI_ID=10DE:") && has("PCI_CLASS=3") && !has("DRIVER=vfio-pci") && !has("DRIVER=pci-stub")
}

/// The kernel driver shows question marks for a GPU that it has not started.
fn uuid_in(information: &str) -> Option<String> {
    let uuid = information.lines().find_map(|line| line.strip_prefix("GPU UUID:"))?;
    (!uuid.contains('?')).then(|| uuid.trim().to_ascii_lowercase())
}

fn names(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// The text of `file` in each folder under `parent`.
fn read_each(parent: &'static str, file: &'static str) -> impl Iterator<Item = String> {
    let read = move |name: String| fs::read_to_string(PathBuf::from_iter([parent, &name, file]));
    names(parent).into_iter().map(read).map(Result::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::Exposure::{AllHidden, Exposed, Nothing, OtherNamed};
    use super::*;

    #[test]
    fn every_form_of_the_visible_list_is_read_as_the_driver_reads_it() {
        let known = ["gpu-8932f937-d72c", "gpu-0b1c2d3e-4f50"];
        let cases: [(usize, &[&str], Option<&str>, Exposure); 17] = [
            (0, &[], None, Nothing),
            (0, &[], Some("0"), Nothing),
            (0, &[], Some("GPU-8932"), Nothing),
            (2, &[], None, Exposed),
            (2, &[], Some(" 1 ,-1"), Exposed),
            (2, &[], Some("+1gpu"), Exposed),
            (2, &[], Some("2,0"), OtherNamed),
            (2, &[], Some(""), AllHidden),
            (2, &[], Some("-1,0"), AllHidden),
            (2, &[], Some(",0"), AllHidden),
            (2, &[], Some("NoDevFiles"), AllHidden),
            (0, &[], Some("none"), AllHidden),
            (2, &known, Some("GPU-0b1c"), Exposed),
            (2, &known, Some("GPU-8932F937,1"), Exposed),
            (2, &known, Some("GPU-ffff"), OtherNamed),
            (2, &[], Some("GPU-ffff"), Exposed),
            (2, &known, Some("MIG-ffff"), Exposed),
        ];
        for (gpus, uuids, visible, expected) in cases {
            let uuids = uuids.iter().map(|&uuid| uuid.to_owned()).collect();
            let host = Host { gpus, uuids, visible: visible.map(str::to_owned) };
            assert_eq!(host.exposure(), expected, "{gpus} GPUs, {visible:?}");
        }
    }

    #[test]
    fn the_last_mount_on_dev_decides_whose_it_is() {
        let own = "udev /dev devtmpfs rw 0 0\ntmpfs /dev/shm tmpfs rw 0 0\n";
        assert!(has_the_kernels_dev(own));
        assert!(!has_the_kernels_dev(&format!("{own}tmpfs /dev tmpfs rw 0 0\n")));
        assert!(!has_the_kernels_dev("udev /dev/null devtmpfs rw 0 0\n"));
    }

    #[test]
    fn only_a_free_nvidia_display_controller_is_a_gpu() {
        assert!(is_our_gpu("DRIVER=nvidia\nPCI_CLASS=30200\nPCI_ID=10DE:2330\n"));
        assert!(is_our_gpu("PCI_CLASS=30000\nPCI_ID=10DE:2684\n"));
        assert!(!is_our_gpu("DRIVER=vfio-pci\nPCI_CLASS=30200\nPCI_ID=10DE:2330\n"));
        assert!(!is_our_gpu("PCI_CLASS=40300\nPCI_ID=10DE:22BA\n"));
        assert!(!is_our_gpu("PCI_CLASS=30000\nPCI_ID=1002:744C\nPCI_SUBSYS_ID=10DE:0001\n"));
    }

    #[test]
    fn a_uuid_of_question_marks_is_unknown() {
        assert_eq!(uuid_in("Model: \t H100\nGPU UUID: \t GPU-8932f937\n").unwrap(), "gpu-8932f937");
        assert_eq!(uuid_in("GPU UUID: \t GPU-????????-????\n"), None);
    }
}
