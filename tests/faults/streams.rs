//! Searches on a stream that is held up, so that what is queued and what has run can be told apart.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::arrays::Arrays;
use crate::cuda::{self, must};
use crate::{BATCHES, build, by_graph, data, search};

/// Holds up `stream` until the result is dropped. It gives way after a while, so that a call which
/// wrongly waits for the stream fails its case rather than hang.
fn hold(stream: usize) -> Sender<()> {
    unsafe extern "C" fn wait(payload: usize) {
        // SAFETY: this is the box that `hold` let go of, and the driver calls this once.
        let released =
            unsafe { Box::from_raw(std::ptr::with_exposed_provenance_mut::<Receiver<()>>(payload)) };
        let _ = released.recv_timeout(Duration::from_secs(5));
    }
    let (release, released) = mpsc::channel();
    // SAFETY: the stream is live, and the function makes no CUDA call.
    unsafe { must!(cuLaunchHostFunc(stream, wait, Box::into_raw(Box::new(released)).expose_provenance())) };
    release
}

pub fn timing_is_opt_in_and_not_ready_is_a_state() {
    cuda::start();
    let (rows, queries) = data();
    let index = build(&rows);
    let arrays = Arrays::on_device(&queries);
    let stream = cuda::stream();
    let untimed = arrays.search(&index, &by_graph(), stream).unwrap();
    untimed.wait().unwrap();
    assert_eq!(untimed.elapsed(), None);

    arrays.ask(&queries);
    let held = hold(stream);
    let timed = arrays.search(&index, &by_graph().timed(true), stream).unwrap();
    assert_eq!((timed.poll().unwrap(), timed.elapsed()), (false, None));
    drop(held);
    timed.wait().unwrap();
    assert!(timed.poll().unwrap() && timed.elapsed() > Some(Duration::ZERO));
    arrays.assert_hold(&search(&index, &queries));
}

pub fn a_held_stream_holds_up_no_other_search_and_no_write() {
    cuda::start();
    let (rows, queries) = data();
    let queries = queries.pick(0..BATCHES[0]);
    // The driver may wait for the GPU when it first runs a kernel, so another index runs it now.
    let warm = build(&rows);
    let index = build(&rows);
    search(&warm, &queries);
    warm.upsert(&[0], queries.slice(0..1)).unwrap();
    let callers = [(); 2].map(|()| (Arrays::on_device(&queries), cuda::stream()));

    let held = hold(callers[0].1);
    let [first, second] = callers.map(|(arrays, stream)| arrays.search(&index, &by_graph(), stream).unwrap());
    second.wait().unwrap();
    let expected = search(&index, &queries);
    index.upsert(&[0], queries.slice(0..1)).unwrap();
    assert!(!first.poll().unwrap(), "the first search made the host wait");
    drop(held);
    first.wait().unwrap();
    callers.iter().for_each(|(arrays, _)| arrays.assert_hold(&expected));
}
