//! Saves on a file system that lacks a feature. This program's `fsync` and `flock` stand in for the C library's.

use std::ffi::c_int;
use std::fs;
use std::sync::atomic::{AtomicI32, Ordering};

use warpwalk::{ErrorKind, Index};

use crate::{on_cpu, small_index};

pub const CASES: &[(&str, fn())] = &[
    ("a_directory_that_cannot_be_synced_fails_no_save", a_directory_that_cannot_be_synced_fails_no_save),
    ("a_failed_lock_leaves_no_draft", a_failed_lock_leaves_no_draft),
];

static DIRECTORY_SYNC_ERROR: AtomicI32 = AtomicI32::new(0);
static LOCK_ERROR: AtomicI32 = AtomicI32::new(0);

fn call_unless(error: c_int, number: libc::c_long, file: c_int, argument: c_int) -> c_int {
    // SAFETY: neither system call takes a pointer, and `errno` is this thread's.
    unsafe {
        if error == 0 {
            return libc::syscall(number, file, argument) as c_int;
        }
        *libc::__errno_location() = error;
    }
    -1
}

// SAFETY: it has the signature of the function that it replaces.
#[unsafe(no_mangle)]
extern "C" fn fsync(file: c_int) -> c_int {
    let is_directory = fs::metadata(format!("/proc/self/fd/{file}")).is_ok_and(|found| found.is_dir());
    let error = if is_directory { DIRECTORY_SYNC_ERROR.load(Ordering::Relaxed) } else { 0 };
    call_unless(error, libc::SYS_fsync, file, 0)
}

// SAFETY: as above.
#[unsafe(no_mangle)]
extern "C" fn flock(file: c_int, operation: c_int) -> c_int {
    call_unless(LOCK_ERROR.load(Ordering::Relaxed), libc::SYS_flock, file, operation)
}

fn a_directory_that_cannot_be_synced_fails_no_save() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    DIRECTORY_SYNC_ERROR.store(libc::EINVAL, Ordering::Relaxed);
    small_index().save(&path).unwrap();
    let remove =
        |id| Index::update_file(&path, &on_cpu(), |index| index.remove(&[id]).and_then(|_| index.compact()));
    remove(1).unwrap();

    // A failing disk is still reported, with what became of the file.
    DIRECTORY_SYNC_ERROR.store(libc::EIO, Ordering::Relaxed);
    let error = remove(2).unwrap_err();
    assert!(error.to_string().contains("it is replaced, but"), "{error}");
    assert_eq!(Index::load(&path, &on_cpu()).unwrap().info().len, 298);
}

fn a_failed_lock_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    LOCK_ERROR.store(libc::ENOLCK, Ordering::Relaxed);
    assert_eq!(small_index().save(folder.path().join("index")).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
