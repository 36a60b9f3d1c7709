//! The GPU as a whole process sees it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use warpwalk::{Advice, Backend, BuildOptions, Device, ErrorKind, Index, Status};

use crate::{assert_says, build, by_graph, data, search};

pub fn doctor_says_working() {
    let diagnosis = warpwalk::doctor(Device::Auto);
    assert_eq!((diagnosis.status, diagnosis.backend), (Status::Working, Backend::Cuda(0)), "{diagnosis:?}");
    let stack = diagnosis.stack;
    assert!(stack.gpu.is_some() && stack.cuda.is_some() && stack.library.is_some(), "{stack:?}");
    assert!(stack.compute_capability >= Some((8, 0)), "{stack:?}");
}

pub fn a_forked_child_is_told_to_spawn() {
    let (rows, queries) = data();
    let index = build(&rows);
    let expected = search(&index, &queries);
    // SAFETY: the other threads are idle, and the child leaves by `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let checked = catch_unwind(AssertUnwindSafe(|| {
            let searched = index.search(queries.slice(0..1), &by_graph()).unwrap_err();
            let built = Index::build(rows.slice(0..9), &BuildOptions::default()).unwrap_err();
            for error in [searched, built] {
                assert_eq!((error.kind(), error.advice()), (ErrorKind::Forked, Advice::RetireDevice));
                assert_says(&error, "spawn");
            }
            assert_eq!(warpwalk::doctor(Device::Auto).status, Status::Unavailable);
            drop(index);
        }));
        // SAFETY: the parent's exit handlers must not run twice.
        unsafe { libc::_exit(checked.is_err().into()) };
    }
    let mut status = -1;
    // SAFETY: the call only writes the status.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0, "the child's wait status");
    assert!(search(&index, &queries) == expected, "the child's drop reached the parent's index");
}
