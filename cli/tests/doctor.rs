//! Each state of a GPU's stack, as `doctor` names it and as `auto` and `cuda` treat it.

mod stand_in;

use std::process::Output;

use serde_json::{Value, json};
use stand_in::Host;
use warpwalk::gpu::Stream;
use warpwalk::{Advice, Device, ErrorKind, Status};

const WARPWALK: &str = env!("CARGO_BIN_EXE_warpwalk");
const OWN_DEV: &str = "udev /dev devtmpfs rw 0 0\n";
const GPU_ON_THE_BUS: &str = "PCI_CLASS=30200\nPCI_ID=10DE:2330\n";

fn run(host: &Host, arguments: &str) -> Output {
    host.command(WARPWALK).args(arguments.split(' ')).output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

#[track_caller]
fn doctor(host: &Host, device: &str, status: &str) -> Value {
    let output = run(host, &format!("doctor --json --device {device}"));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    assert_eq!(report["status"], status, "{report}");
    assert_eq!(output.status.code(), Some(!matches!(status, "working" | "absent") as i32), "{report}");
    report
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

/// Checks the verdict, that only an absent GPU lets `auto` take the CPU, and that `cuda` never does.
#[track_caller]
fn check(host: Host, status: &str, cause: &str, remedy: &str) {
    let report = doctor(&host, "auto", status);
    let [said_cause, said_remedy] = ["cause", "remedy"].map(|field| report[field].as_str().unwrap());
    assert_has(said_cause, cause);
    assert_has(said_remedy, remedy);
    assert!(!said_cause.contains(said_remedy), "{report}");

    let host = host.file("rows.u8bin", "\x02\0\0\0\x01\0\0\0ab");
    let build = |device| run(&host, &format!("build rows.u8bin rows.warpwalk --device {device}"));
    let auto = build("auto");
    let cuda = build("cuda");
    assert_eq!(cuda.status.code(), Some(1), "{cuda:?}");
    assert_has(text(&cuda.stderr), said_cause);
    if status == "absent" {
        assert_has(text(&auto.stdout), "built on cpu");
    } else {
        assert_eq!(auto.status.code(), Some(1), "{auto:?}");
        for part in [said_cause, said_remedy, "ask for the device `cpu`"] {
            assert_has(text(&auto.stderr), part);
        }
        assert_has(text(&build("cpu").stdout), "built on cpu");
    }
}

#[track_caller]
fn absent(host: Host, cause: &str) {
    check(host, "absent", cause, "if there should be a GPU");
}

#[test]
fn a_host_with_no_device_is_absent_whatever_was_left_installed() {
    let none = "this host shows no NVIDIA device";
    absent(Host::new(), none);
    absent(Host::new().driver().failing("cuInit", 100), none);
    absent(Host::new().driver().failing("cuDriverGetVersion", 34), none);
    absent(Host::new().driver().env("STAND_IN_GPUS", 0), none);
    absent(Host::new().bare_driver().env("STAND_IN_VERSION", 11040).failing("cuInit", 100), none);
}

#[test]
fn what_only_looks_like_a_gpu_is_absent() {
    let none = "this host shows no NVIDIA device";
    absent(Host::new().file("dev/nvidiactl", "").file("dev/nvidia-uvm", ""), none);
    absent(Host::new().file("dev/dxg", "").file("usr/lib/wsl/lib/libd3d12.so", ""), none);
    let container = Host::new().file("proc/self/mounts", "tmpfs /dev tmpfs rw 0 0\n");
    absent(container.file("sys/bus/pci/devices/0/uevent", GPU_ON_THE_BUS), none);
}

#[test]
fn a_hidden_gpu_is_absent() {
    let hiding = |host: Host, list| absent(host.env("CUDA_VISIBLE_DEVICES", list), "hides every GPU");
    for list in ["", "-1", "NoDevFiles"] {
        hiding(Host::with_gpu().failing("cuInit", 803), list);
    }
    hiding(Host::new().file("dev/nvidia0", ""), "1");
    for list in ["1", "GPU-ffff"] {
        let host = Host::with_gpu().file("proc/driver/nvidia/gpus/0/information", "GPU UUID: \t GPU-89ab\n");
        hiding(host.failing("cuInit", 100), list);
    }
}

#[test]
fn an_exposed_gpu_with_no_library_is_mismatched() {
    let hosts = [
        Host::new().file("dev/nvidia0", ""),
        Host::new().file("dev/nvidia5", "").env("CUDA_VISIBLE_DEVICES", "0"),
        Host::new().file("dev/nvidia0", "").env("CUDA_VISIBLE_DEVICES", "GPU-89ab"),
        Host::new().file("dev/dxg", "").file("usr/lib/wsl/lib/libcuda.so.1", ""),
        Host::new().file("proc/self/mounts", OWN_DEV).file("sys/bus/pci/devices/0/uevent", GPU_ON_THE_BUS),
    ];
    for host in hosts {
        check(host, "mismatched", "libcuda.so.1: cannot open shared object file", "install NVIDIA driver");
    }
}

#[test]
fn an_exposed_gpu_that_the_library_cannot_find_is_mismatched() {
    check(Host::with_gpu().failing("cuDriverGetVersion", 34), "mismatched", "stub", "install NVIDIA driver");
    check(Host::with_gpu().failing("cuInit", 34), "mismatched", "(34)", "install NVIDIA driver");
    check(Host::with_gpu().failing("cuInit", 100), "mismatched", "(100); yet this host has", "kernel module");
    check(
        Host::with_gpu().env("STAND_IN_GPUS", 0),
        "mismatched",
        "shows no GPU; yet",
        "install NVIDIA driver",
    );
}

#[test]
fn an_old_or_partial_driver_is_mismatched() {
    let old = Host::new().bare_driver().env("STAND_IN_VERSION", 11040);
    check(old, "mismatched", "supports CUDA 11.4, but 12.0 is needed", "driver 525 or later");
    check(Host::new().bare_driver(), "mismatched", "libcuda.so.1 has no cu", "whole");
}

#[test]
fn each_code_of_a_driver_that_fails_has_its_verdict_and_remedy() {
    let cases = [
        ("cuInit", 803, "mismatched", "reboot"),
        ("cuInit", 804, "mismatched", "cuda-compat"),
        ("cuModuleLoadData", 209, "mismatched", "compute capability 8.0"),
        ("cuModuleLoadData", 222, "mismatched", "update the NVIDIA driver"),
        ("cuDevicePrimaryCtxRetain", 46, "unavailable", "compute mode"),
        ("cuDevicePrimaryCtxRetain", 2, "unavailable", "free some GPU memory"),
        ("cuInit", 802, "unavailable", "nvidia-fabricmanager"),
        ("cuInit", 3, "unavailable", "spawn"),
        ("cuInit", 999, "unavailable", "dmesg"),
        ("cuInit", 54321, "unavailable", "dmesg"),
    ];
    for (call, code, status, remedy) in cases {
        let name = if code > 999 { "an unknown code" } else { "CUDA_ERROR_STAND_IN" };
        // The driver's word is enough: the host need show no device.
        let host = Host::new().driver().failing(call, code);
        check(host, status, &format!("{call} failed with {name} ({code})"), remedy);
    }
}

#[test]
fn a_gpu_that_answers_wrongly_is_not_working() {
    let report = doctor(&Host::with_gpu().env("STAND_IN_ZEROS", 1), "auto", "unavailable");
    assert_has(report["cause"].as_str().unwrap(), "a test search by the exact plan gave []");
}

#[test]
fn a_gpu_that_writes_no_answer_is_not_working() {
    let report = doctor(&Host::with_gpu(), "auto", "unavailable");
    assert_has(report["cause"].as_str().unwrap(), "the GPU ended a search without writing its answers");
}

#[test]
fn a_gpu_that_the_host_lacks_is_absent() {
    let report = doctor(&Host::with_gpu(), "cuda:1", "absent");
    assert_has(report["cause"].as_str().unwrap(), "there is no cuda:1");
    assert_eq!([&report["device"], &report["gpu"]], [&json!("cuda:1"), &Value::Null]);
}

#[test]
fn the_cpu_works_beside_a_broken_gpu() {
    let report = doctor(&Host::with_gpu().failing("cuInit", 803), "cpu", "working");
    assert_eq!([&report["device"], &report["cause"]], [&json!("cpu"), &Value::Null]);
}

#[test]
fn versions_are_given_where_known() {
    let kernel = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  535.183.01  Release Build\n";
    let host = Host::with_gpu().file("proc/driver/nvidia/version", kernel).failing("cuModuleLoadData", 209);
    let report = doctor(&host, "auto", "mismatched");
    let plain = run(&host, "doctor");
    let expected = [
        ("status", "mismatched"),
        ("gpu", "Stand-in GPU"),
        ("compute_capability", "8.6"),
        ("warpwalk", env!("CARGO_PKG_VERSION")),
        ("cuda", "12.4"),
        ("kernel_driver", "535.183.01"),
        ("user_driver", "550.54.15"),
    ];
    for (field, value) in expected {
        assert_eq!(report[field], value);
        assert_has(text(&plain.stdout), &format!("{:<20}{value}\n", field.replace('_', " ")));
    }
    assert!(report["library"].as_str().unwrap().ends_with("/libcuda.so.550.54.15"), "{report}");
}

#[test]
fn a_closed_pipe_does_not_hide_the_verdict() {
    let host = Host::with_gpu().failing("cuInit", 803);
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(host.command(WARPWALK).arg("doctor").stdout(closed).output().unwrap().status.code(), Some(1));
}

/// Whether this is the process with the stand-in driver. If not, it runs `test` in one.
fn is_on_stand_in(test: &str, host: impl FnOnce() -> Host) -> bool {
    let is_inside = std::env::var_os("STAND_IN_ROOT").is_some();
    if !is_inside {
        let this = std::env::current_exe().unwrap();
        let output = host().command(this).args(["--exact", test]).output().unwrap();
        assert_has(text(&output.stdout), "ok. 1 passed");
    }
    is_inside
}

#[test]
fn a_forked_child_is_told_to_spawn() {
    if is_on_stand_in("a_forked_child_is_told_to_spawn", Host::with_gpu) {
        let inherited = Stream::new(Device::Cuda(0)).unwrap();
        assert_child_is_told_to_spawn(|| inherited.synchronize().err());
        inherited.synchronize().unwrap();
    }
}

#[test]
fn so_is_one_whose_parent_started_cuda_through_another_library() {
    let host = || Host::with_gpu().failing("cuInit", 3);
    if is_on_stand_in("so_is_one_whose_parent_started_cuda_through_another_library", host) {
        assert_child_is_told_to_spawn(|| Stream::new(Device::Cuda(0)).err());
    }
}

fn assert_child_is_told_to_spawn(call: impl FnOnce() -> Option<warpwalk::Error>) {
    // SAFETY: the only other thread is the harness's, which waits and holds no lock.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let diagnosis = warpwalk::doctor(Device::Auto);
        let errors = [call(), Stream::new(Device::Auto).err()];
        let told = diagnosis.status == Status::Unavailable
            && diagnosis.problem.is_some_and(|problem| problem.remedy.contains("spawn"))
            && errors.into_iter().all(|error| {
                error.is_some_and(|error| {
                    (error.kind(), error.advice()) == (ErrorKind::Forked, Advice::RetireDevice)
                        && error.to_string().contains("spawn")
                })
            });
        // SAFETY: the child must not return into the harness.
        unsafe { libc::_exit(!told as i32) };
    }
    let mut status = -1;
    // SAFETY: the call only writes the status.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
}

#[test]
fn stress_passes_on_the_cpu_and_fails_on_a_gpu_that_answers_wrongly() {
    let stress = "stress --rows 700 --dim 4 --threads 5 --cold-starts 4 --searches 120 --live-seconds 0.5 --json --device";
    let output = run(&Host::new(), &format!("{stress} cpu"));
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let [cold, warm] = &report["phases"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(
        [&report["backend"], &cold["searches"], &warm["searches"]],
        [&json!("cpu"), &json!(20), &json!(120)]
    );
    assert!(warm["queries"].as_u64().unwrap() > 3 * 580, "{report}");

    let output = run(&Host::with_gpu().env("STAND_IN_ZEROS", 1), &format!("{stress} cuda"));
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert_has(text(&output.stderr), "of the index's own rows found only");
}
