//! Hands the GIL from one searching thread to the next with no pause.
//!
//! A thread that wants the GIL sleeps until it is free, and a wake-up takes longer than Python does between two
//! searches. So threads whose answers have come queue here, and only the first is awake, watching for its turn.
//! This decides when a thread asks for the GIL, and nothing else.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

/// A thread that has not come back after this long is doing something else.
const TURN_MICROS: u64 = 100;

static QUEUE: Mutex<()> = Mutex::new(());
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// When the turn of the last thread to pass will be over.
static TURN_ENDS: AtomicU64 = AtomicU64::new(0);

/// For a thread that has just let go of the GIL.
pub fn end_turn() {
    TURN_ENDS.store(0, Ordering::Relaxed);
}

/// For a thread that is about to take the GIL. It must not be in a forked child, in which the queue may be locked.
pub fn wait_for_turn() {
    let _first = QUEUE.lock();
    let now = || START.elapsed().as_micros() as u64;
    while now() < TURN_ENDS.load(Ordering::Relaxed) {
        std::hint::spin_loop();
    }
    TURN_ENDS.store(now() + TURN_MICROS, Ordering::Relaxed);
}
