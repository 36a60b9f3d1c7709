//! The caller's CUDA graphs.

use std::thread;
use std::time::Duration;

use warpwalk::{Advice, ErrorKind};

use crate::arrays::{Arrays, read};
use crate::cuda::{self, CAPTURE_GLOBAL, must};
use crate::{BATCHES, assert_says, build, by_graph, data, search};

const KERNEL_NODE: u32 = 0;

struct Graph {
    runnable: usize,
    node_kinds: Vec<u32>,
}

impl Graph {
    /// Captures in the strictest mode, or gives the code with which the capture ended.
    fn capture(stream: usize, during: impl FnOnce()) -> Result<Self, u32> {
        let mut graph = 0;
        let mut runnable = 0;
        let mut nodes = [0; 64];
        let mut count = nodes.len();
        // SAFETY: the stream is live, each call takes what an earlier one gave, and `nodes` has `count` places.
        unsafe {
            must!(cuStreamBeginCapture_v2(stream, CAPTURE_GLOBAL));
            during();
            match cuda::cuStreamEndCapture(stream, &mut graph) {
                0 => must!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count)),
                code => return Err(code),
            }
            let mut node_kinds = vec![0; count];
            nodes.iter().zip(&mut node_kinds).for_each(|(&node, kind)| must!(cuGraphNodeGetType(node, kind)));
            must!(cuGraphInstantiateWithFlags(&mut runnable, graph, 0));
            must!(cuGraphDestroy(graph));
            Ok(Self { runnable, node_kinds })
        }
    }

    fn replay(&self, stream: usize) {
        // SAFETY: both are live, and so is the caller's memory that the graph uses.
        unsafe {
            must!(cuGraphLaunch(self.runnable, stream));
            must!(cuStreamSynchronize(stream));
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours. After a fault this fails, and the case has said why.
        let _ = unsafe { cuda::cuGraphExecDestroy(self.runnable) };
    }
}

/// Captures a write before `during` and one after, and checks that the graph holds just those.
fn assert_capture_survives(stream: usize, during: impl FnOnce()) {
    let marks = cuda::allocate(2);
    // SAFETY: the stream is live, and the byte is allocated.
    let mark = |at: u8| unsafe { must!(cuMemsetD8Async(marks + u64::from(at), 7 + at, 1, stream)) };
    let graph = Graph::capture(stream, || {
        mark(0);
        during();
        mark(1);
    });
    let graph = graph.expect("the capture was spoiled");
    graph.replay(stream);
    assert_eq!((graph.node_kinds.len(), read::<u8>(marks, 2)), (2, vec![7, 8]));
}

pub fn a_prepared_search_replays_after_the_index_is_dropped() {
    cuda::start();
    let (rows, all) = data();
    let stream = cuda::stream();
    for batch in BATCHES {
        let asked = [all.pick(0..batch), all.pick((0..batch).rev())];
        let index = build(&rows);
        let arrays = Arrays::on_device(&asked[0]);
        // Prepared first, so that it finds the index cold.
        let mut prepared = arrays.prepare(&index);
        // SAFETY: the stream and the arrays stay, and each replay is waited for.
        let graph = Graph::capture(stream, || unsafe { prepared.launch(stream) }.unwrap()).unwrap();
        let kinds = &graph.node_kinds;
        assert!(!kinds.is_empty() && kinds.iter().all(|&kind| kind == KERNEL_NODE), "{kinds:?}");
        let expected = asked.each_ref().map(|queries| search(&index, queries));
        let replay_each = || {
            for (queries, expected) in asked.iter().zip(&expected) {
                arrays.ask(queries);
                graph.replay(stream);
                arrays.assert_hold(expected);
            }
        };
        replay_each();
        prepared.check().unwrap();

        drop((index, prepared));
        // Had the index been freed, these rows would take its place.
        let other = build(&rows.map(|_, _, value| -value));
        replay_each();
        drop(other);

        let released = cuda::free_bytes() + rows.len() * rows.dim * size_of::<f32>();
        drop(graph);
        // The driver tells us on a thread of its own, and the next build frees the index.
        let freed = (0..200).any(|_| {
            thread::sleep(Duration::from_millis(10));
            drop(build(&rows.pick(0..1)));
            cuda::free_bytes() >= released
        });
        assert!(freed, "the index outlived its last graph");
    }
}

pub fn an_unprepared_search_leaves_the_capture_valid() {
    cuda::start();
    let (rows, queries) = data();
    let index = build(&rows);
    let arrays = Arrays::on_device(&queries);
    let stream = cuda::stream();
    for _cold_then_warm in 0..2 {
        assert_capture_survives(stream, || {
            let error = arrays.search(&index, &by_graph(), stream).unwrap_err();
            assert_eq!((error.kind(), error.advice()), (ErrorKind::Capture, Advice::FixCall), "{error}");
            assert_says(&error, "prepare");
        });
        arrays.ask(&queries);
        arrays.search(&index, &by_graph(), stream).unwrap().wait().unwrap();
        arrays.assert_hold(&search(&index, &queries));
    }
}

pub fn a_global_capture_survives_all_that_we_do() {
    cuda::start();
    let (rows, queries) = data();
    let arrays = Arrays::on_device(&queries);
    let captured = cuda::stream();
    let other = cuda::stream();
    let folder = tempfile::tempdir().unwrap();
    let use_an_index = || {
        let index = build(&rows);
        search(&index, &queries);
        arrays.search(&index, &by_graph().timed(true), other).unwrap().wait().unwrap();
        // SAFETY: the stream and the arrays stay, and the drop waits for the launch.
        unsafe { arrays.prepare(&index).launch(other) }.unwrap();
        index.save(folder.path().join("index.warpwalk")).unwrap();
    };
    let on_another_thread =
        |work: &(dyn Fn() + Sync)| thread::scope(|scope| scope.spawn(work).join().unwrap());
    // The first of these also loads our kernels under the capture.
    assert_capture_survives(captured, || on_another_thread(&use_an_index));
    assert_capture_survives(captured, use_an_index);

    let allocate_carelessly = || {
        cuda::start();
        // SAFETY: the call only writes the address.
        let _ = unsafe { cuda::cuMemAlloc_v2(&mut 0, 1) };
    };
    let spoiled = Graph::capture(captured, || on_another_thread(&allocate_carelessly));
    assert!(spoiled.is_err(), "a plain allocation spoils no capture here, so the checks above show nothing");
}
