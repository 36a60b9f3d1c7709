//! Ctrl-C, and progress on a terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::ptr::null_mut;

use crate::{Folder, bin};

/// Runs a command on a terminal, and presses Ctrl-C once that shows `step`.
fn interrupt(folder: &Folder, line: &str, step: &str) -> ExitStatus {
    let [mut screen, mut terminal] = [0; 2];
    // SAFETY: the call writes two new descriptors, which are then ours alone.
    let [mut screen, terminal] = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()), 0);
        [screen, terminal].map(|descriptor| File::from_raw_fd(descriptor))
    };
    let mut command = folder.command(line);
    command.env("TERM", "xterm").env("RAYON_NUM_THREADS", "1").stderr(terminal);
    // A shell starts background jobs with Ctrl-C ignored.
    let listen = || {
        // SAFETY: it is only a system call.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: so `listen` may run between fork and exec.
    let mut child = unsafe { command.pre_exec(listen) }.spawn().unwrap();
    drop(command);
    let mut shown = String::new();
    while !shown.contains(step) {
        let mut bytes = [0; 4096];
        let count = screen.read(&mut bytes).unwrap_or_else(|_| panic!("{line} showed only {shown:?}"));
        shown += &String::from_utf8_lossy(&bytes[..count]);
    }
    // SAFETY: the child has not been waited for, so the number is still its own.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    child.wait().unwrap()
}

#[test]
fn ctrl_c_ends_long_work_and_leaves_every_file_as_it_was() {
    let folder = Folder::with_index();
    let mut random = fastrand::Rng::with_seed(1);
    let rows = 1 << 20;
    folder.write("many.u8bin", bin(rows, 3, &Vec::from_iter((0..3 * rows).map(|_| random.u8(..)))));
    let ids = Vec::from_iter((10..10 + rows).flat_map(u32::to_le_bytes));
    folder.write("ids.npy", crate::readers::npy("'<u4'", false, &format!("({rows},)"), &ids));
    let before = folder.files();
    assert_eq!(interrupt(&folder, "build many.u8bin index", "building").signal(), Some(libc::SIGINT));
    assert_eq!(interrupt(&folder, "add index many.u8bin --ids ids.npy", "working").code(), Some(130));
    assert!(folder.files() == before);
}
