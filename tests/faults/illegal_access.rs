//! One of our own kernels writes to memory that is gone, which ruins the context.

use std::sync::Barrier;
use std::thread;

use warpwalk::gpu::{PreparedSearch, Stream};
use warpwalk::{Advice, Device, Error, ErrorKind, Index, LoadOptions, Metric, Result, Status};

use crate::arrays::Arrays;
use crate::support::data::Data;
use crate::support::oracle::Oracle;
use crate::{BATCHES, GPU, K, assert_says, build, by_graph, cuda, data, on_gpu, search};

/// A search whose ids were freed after it was prepared.
struct Trap {
    prepared: PreparedSearch,
    stream: Stream,
}

impl Trap {
    fn set(index: &Index, queries: &Data) -> Self {
        // No later allocation is large enough to reach the middle of the hole.
        const HOLE: usize = 1 << 30;
        let mut arrays = Arrays::on_device(&queries.pick(0..BATCHES[0]));
        let hole = cuda::allocate(HOLE);
        arrays.ids = hole + HOLE as u64 / 2;
        let trap = Self { prepared: arrays.prepare(index), stream: Stream::new(GPU).unwrap() };
        cuda::free(hole);
        trap
    }

    fn spring(&mut self) -> Error {
        // SAFETY: the promise to keep the ids is broken on purpose, and no host memory lies there.
        let launched = unsafe { self.prepared.launch(self.stream.handle()) };
        let error = launched.and_then(|()| self.stream.synchronize()).unwrap_err();
        assert_eq!((error.kind(), error.advice()), (ErrorKind::DeviceLost, Advice::RetireDevice), "{error}");
        let failure = error.driver().unwrap();
        assert_eq!((failure.code, &*failure.name), (700, "CUDA_ERROR_ILLEGAL_ADDRESS"), "{error}");
        error
    }
}

#[track_caller]
fn assert_same_cause(error: &Error, first: &Error) {
    let cause = |error: &Error| (error.kind(), error.advice(), error.driver().cloned(), error.location());
    assert_eq!(cause(error), cause(first), "{error}");
    assert_says(error, "a prepared search");
}

pub fn every_waiter_gets_the_first_cause() {
    const THREADS: usize = 12;
    cuda::start();
    let (rows, queries) = data();
    let index = build(&rows);
    let expected = search(&index, &queries);
    let callers = [(); THREADS].map(|()| (Arrays::on_device(&queries), cuda::stream()));
    let mut trap = Trap::set(&index, &queries);

    let searching = Barrier::new(THREADS + 1);
    let search_until_it_fails = |thread: usize| {
        let search = || -> Result<()> {
            let (arrays, stream) = callers[thread];
            if thread.is_multiple_of(2) {
                return arrays.search(&index, &by_graph(), stream)?.wait();
            }
            assert!(index.search(queries.vectors(), &by_graph())? == expected, "a search succeeded wrongly");
            Ok(())
        };
        let before_the_fault = search();
        searching.wait();
        before_the_fault.unwrap();
        std::iter::repeat_with(search).find_map(Result::err).unwrap()
    };
    let first = thread::scope(|scope| {
        let spawn = |thread| scope.spawn(move || search_until_it_fails(thread));
        let waiters: Vec<_> = (0..THREADS).map(spawn).collect();
        searching.wait();
        let first = trap.spring();
        waiters.into_iter().for_each(|waiter| assert_same_cause(&waiter.join().unwrap(), &first));
        first
    });

    // A call that reached the driver would name its own operation and place.
    let later = [
        index.search(queries.vectors(), &by_graph()).map(drop),
        callers[0].0.search(&index, &by_graph(), callers[0].1).map(drop),
        Index::build(rows.vectors(), &on_gpu().device(Device::Auto)).map(drop),
        Stream::new(GPU).map(drop),
        trap.prepared.check(),
    ];
    later.into_iter().for_each(|result| assert_same_cause(&result.unwrap_err(), &first));
    let diagnosis = warpwalk::doctor(GPU);
    assert_eq!(diagnosis.status, Status::Unavailable);
    assert_same_cause(&diagnosis.problem.unwrap().error, &first);
}

pub fn a_host_copy_is_saved_and_searched_on_the_cpu() {
    cuda::start();
    let (rows, queries) = data();
    let kept = Index::build(rows.vectors(), &on_gpu().keep_host_copy(true)).unwrap();
    let unkept = build(&rows);
    kept.upsert(&Vec::from_iter(0..500), rows.slice(0..500)).unwrap();
    let first = Trap::set(&kept, &queries).spring();

    let folder = tempfile::tempdir().unwrap();
    let on_cpu = LoadOptions::new().device(Device::Cpu);
    let path = folder.path().join("index.warpwalk");
    kept.save(&path).unwrap();
    assert_same_cause(&unkept.save(&path).unwrap_err(), &first);
    let queries = queries.pick(0..50);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    for rescued in [kept.copy_to(&on_cpu), Index::load(&path, &on_cpu)] {
        assert!(oracle.recall(&search(&rescued.unwrap(), &queries), K) > 0.8);
    }
}

pub fn the_debug_switch_names_the_launch() {
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var("WARPWALK_SYNC_LAUNCHES", "1") };
    cuda::start();
    let (rows, queries) = data();
    assert_says(&Trap::set(&build(&rows), &queries).spring(), "kernel \"block_walk");
}
