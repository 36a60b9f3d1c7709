//! Replacing a file: with its rights kept, by several processes at once, and by ones that fail halfway.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io, panic, thread};

use tempfile::TempDir;
use warpwalk::{Error, ErrorKind, Index, Result, Vectors};

use crate::{GOLDEN, VERSION_1, load, load_path, on_cpu};

/// A folder whose only file is the golden one.
fn folder_with_index() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    fs::write(&path, GOLDEN).unwrap();
    (folder, path)
}

fn files_in(folder: &TempDir) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn add(path: &Path, id: u64) -> Result<()> {
    Index::update_file(path, &on_cpu(), |index| index.add(&[id], Vectors::new(&[id as f32; 3], 3)?))
}

/// A process that adds 20 ids to the file, from `first` on, in one update each.
fn writer(path: &Path, first: u64) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "saving::be_the_writer"]).stdout(Stdio::piped());
    command.env("WRITER_PATH", path).env("WRITER_FIRST", first.to_string());
    command
}

#[test]
#[ignore = "other tests start it, as their second process"]
fn be_the_writer() {
    let (Some(path), Ok(first)) = (env::var_os("WRITER_PATH"), env::var("WRITER_FIRST")) else { return };
    for id in (first.parse().unwrap()..).take(20) {
        add(path.as_ref(), id).unwrap();
        // Past the harness, which would keep it back until the end.
        io::Write::write_all(&mut io::stdout(), b"added\n").unwrap();
    }
}

/// A writer whose files cannot grow past that many `bytes`. `at_limit` is its handler for the signal that says so.
fn writer_without_room(path: &Path, bytes: u64, at_limit: libc::sighandler_t) -> std::process::Output {
    let limit = move || {
        // SAFETY: the limits outlive the calls, and the handler is one of the system's own.
        unsafe {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::signal(libc::SIGXFSZ, at_limit);
        }
        io::Result::Ok(())
    };
    let mut command = writer(path, 0);
    // SAFETY: `limit` makes only system calls, which a forked child may.
    unsafe { command.pre_exec(limit) }.output().unwrap()
}

#[test]
fn processes_and_threads_that_update_one_file_lose_no_change() {
    let (folder, path) = folder_with_index();
    let elsewhere = tempfile::tempdir().unwrap();
    let link = elsewhere.path().join("link");
    symlink(&path, &link).unwrap();
    let children = [writer(&path, 0), writer(&link, 20)].map(|mut child| child.spawn().unwrap());
    thread::scope(|scope| {
        scope.spawn(|| (40..60).for_each(|id| add(&path, id).unwrap()));
        scope.spawn(|| (60..80).for_each(|id| add(&link, id).unwrap()));
        (0..200).for_each(|_| assert!(load_path(&path).unwrap().info().len >= 40));
    });
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", output.stdout.escape_ascii());
    }
    let expected: Vec<u64> = (0..80).chain((0..40).map(|row| 1000 + 3 * row)).collect();
    assert_eq!(load_path(&path).unwrap().ids().unwrap(), expected);
    assert!(link.is_symlink() && files_in(&folder) == 1);
}

#[test]
fn a_save_waits_for_an_update_that_has_begun() {
    let (_folder, path) = folder_with_index();
    let index = load(GOLDEN).unwrap();
    thread::scope(|scope| {
        let update = Index::update_file(&path, &on_cpu(), |loaded| {
            scope.spawn(|| index.save(&path).unwrap());
            // Time for a save that does not wait to end, and so to be overwritten.
            thread::sleep(std::time::Duration::from_millis(200));
            loaded.remove(&[1000])
        });
        assert_eq!(update.unwrap(), 1);
    });
    assert!(fs::read(&path).unwrap() == GOLDEN);
}

#[test]
fn a_kill_or_a_full_disk_keeps_every_change_that_was_made_and_no_part_of_another() {
    for (at, at_limit) in
        [0, 1, 100, 2000, 5001].into_iter().zip([libc::SIG_DFL, libc::SIG_IGN].into_iter().cycle())
    {
        let (_folder, path) = folder_with_index();
        let output = writer_without_room(&path, GOLDEN.len() as u64 + at, at_limit);
        let made = String::from_utf8_lossy(&output.stdout).matches("added").count();
        assert!(!output.status.success() && (made > 0) == (at > 1000), "{made} writes in {at} bytes");
        add(&path, 99).unwrap();
        let ids = load_path(&path).unwrap().ids().unwrap();
        assert!(ids.into_iter().take_while(|&id| id < 1000).eq((0..made as u64).chain([99])));
    }
}

#[test]
fn writers_killed_halfway_leave_the_old_file_and_one_draft_between_them() {
    let (folder, path) = folder_with_index();
    fs::write(&path, VERSION_1).unwrap();
    for _ in 0..3 {
        assert_eq!(writer_without_room(&path, 2000, libc::SIG_DFL).status.signal(), Some(libc::SIGXFSZ));
        assert!(fs::read(&path).unwrap() == VERSION_1);
        assert_eq!(files_in(&folder), 2);
    }
    add(&path, 5).unwrap();
    assert_eq!((load_path(&path).unwrap().info().len, files_in(&folder)), (41, 1));
}

#[test]
fn a_write_that_runs_out_of_room_leaves_only_the_old_file() {
    let (folder, path) = folder_with_index();
    fs::write(&path, VERSION_1).unwrap();
    let said = String::from_utf8(writer_without_room(&path, 2000, libc::SIG_IGN).stdout).unwrap();
    assert!(said.contains(&format!("cannot write {}: File too large", path.display())), "{said}");
    assert!(fs::read(&path).unwrap() == VERSION_1 && files_in(&folder) == 1);
}

#[test]
fn an_update_that_fails_changes_nothing_and_frees_the_file() {
    let (folder, path) = folder_with_index();
    let nested = |index: &Index| index.remove(&[1000]).and_then(|_| index.save(&path));
    let error = Index::update_file(&path, &on_cpu(), nested).unwrap_err();
    assert!(error.to_string().contains("inside update_file"), "{error}");
    let panics = |_: &Index| -> Result<(), Error> { panic::resume_unwind(Box::new(())) };
    assert!(panic::catch_unwind(|| Index::update_file(&path, &on_cpu(), panics)).is_err());
    assert_eq!(add(&folder.path().join("absent"), 5).unwrap_err().kind(), ErrorKind::Io);
    assert!(fs::read(&path).unwrap() == GOLDEN && files_in(&folder) == 1);

    // Another file may be saved meanwhile, even one whose name is as long as a name can be.
    let backup = folder.path().join("b".repeat(255));
    Index::update_file(&path, &on_cpu(), |index| index.save(&backup)).unwrap();
    assert!(fs::read(&backup).unwrap() == GOLDEN);
}

#[test]
fn a_save_keeps_permissions_and_follows_links() {
    let folder = tempfile::tempdir().unwrap();
    let index = load(GOLDEN).unwrap();
    let [plain, link, target] = ["plain", "link", "target"].map(|name| folder.path().join(name));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&plain, "").unwrap();
    symlink("target", &link).unwrap();

    index.save(&link).unwrap();
    assert_eq!(mode(&target), mode(&plain));
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    index.save(&link).unwrap();
    assert_eq!((mode(&target), &fs::read(&target).unwrap()[..]), (0o640, GOLDEN));
    assert!(link.is_symlink());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[test]
fn a_path_that_cannot_hold_an_index_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let index = load(GOLDEN).unwrap();
    let [directory, circle, nowhere] =
        ["directory", "circle", "no/where"].map(|name| folder.path().join(name));
    fs::create_dir(&directory).unwrap();
    symlink("circle", &circle).unwrap();
    for path in [directory, circle, nowhere] {
        for error in [index.save(&path).unwrap_err(), load_path(&path).unwrap_err()] {
            let named = error.to_string().contains(path.to_str().unwrap());
            assert!(error.kind() == ErrorKind::Io && named, "{error}");
        }
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}
