//! The real driver's word on each kind of memory.

use warpwalk::{Advice, ErrorKind};

use crate::arrays::Arrays;
use crate::cuda::{self, must};
use crate::{BATCHES, K, assert_says, build, by_graph, data, search};

const LEGACY_STREAM: usize = 0;
const PER_THREAD_STREAM: usize = 2;

pub fn each_kind_of_memory_works_or_is_refused_by_name() {
    cuda::start();
    let (rows, queries) = data();
    let index = build(&rows);
    let stream = cuda::stream();
    let pool = |bytes| {
        let mut address = 0;
        // SAFETY: the stream is live, and after the wait any stream may use the memory.
        unsafe {
            must!(cuMemAllocAsync(&mut address, bytes, stream));
            must!(cuStreamSynchronize(stream));
        }
        address
    };
    let pinned = |bytes| {
        let mut address = 0;
        // SAFETY: the call only writes the address.
        unsafe { must!(cuMemHostAlloc(&mut address, bytes, 0)) };
        address
    };
    let kinds: [(&str, &dyn Fn(usize) -> u64); 3] =
        [("device", &cuda::allocate), ("pool", &pool), ("pinned", &pinned)];
    for (kind, allocate) in kinds {
        for queries in BATCHES.map(|batch| queries.pick(0..batch)) {
            let arrays = Arrays::new(&queries, allocate);
            let expected = search(&index, &queries);
            for stream in [stream, LEGACY_STREAM, PER_THREAD_STREAM] {
                arrays.ask(&queries);
                arrays.search(&index, &by_graph(), stream).expect(kind).wait().expect(kind);
                arrays.assert_hold(&expected);
            }
        }
    }

    let good = Arrays::on_device(&queries);
    let pageable = vec![0u64; queries.len() * queries.dim.max(K)];
    let freed = cuda::allocate(64 << 20);
    cuda::free(freed);
    let spoiled = |spoil: &dyn Fn(&mut Arrays)| {
        let mut arrays = good;
        spoil(&mut arrays);
        arrays
    };
    let refused = [
        (spoiled(&|arrays| arrays.queries = pageable.as_ptr() as u64), "the queries", "pageable"),
        (spoiled(&|arrays| arrays.ids = pageable.as_ptr() as u64), "the ids", "pageable"),
        (spoiled(&|arrays| arrays.distances = freed), "the distances", "freed"),
        (spoiled(&|arrays| arrays.ids += 4), "the ids", "not aligned"),
        (spoiled(&|arrays| arrays.ids += 8000), "the ids", "their allocation has"),
    ];
    for (arrays, name, reason) in refused {
        let error = arrays.search(&index, &by_graph(), stream).expect_err(reason);
        assert_eq!((error.kind(), error.advice()), (ErrorKind::InvalidInput, Advice::FixCall), "{error}");
        assert_says(&error, name);
        assert_says(&error, reason);
    }
    good.search(&index, &by_graph(), stream).unwrap().wait().unwrap();
    good.assert_hold(&search(&index, &queries));
}
