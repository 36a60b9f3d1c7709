//! Shows how far a long step is, on a terminal, and lets Ctrl-C end one without leaving a draft behind.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};

const STEPS: u64 = 1000;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// It is drawn from its first report on, and cleared when it is dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(step: &'static str) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}");
        Self(ProgressBar::new(STEPS).with_style(style.expect("the template is valid")).with_message(step))
    }

    pub fn begin(&self, step: &'static str) {
        self.0.set_message(step);
        self.0.set_position(0);
    }

    /// Takes the share of the step that is done.
    pub fn reporter(&self) -> impl Fn(f32) + Send + Sync + use<> {
        let bar = self.0.clone();
        move |share| bar.set_position((share * STEPS as f32) as u64)
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// For a step that holds the draft of a file. Until this is first called a signal ends the command on the spot, and
/// after that only a second one does.
pub fn is_interrupted() -> bool {
    extern "C" fn note(signal: c_int) {
        INTERRUPTED.store(true, Ordering::Relaxed);
        // SAFETY: a handler may make this call.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    static CAUGHT: Once = Once::new();
    CAUGHT.call_once(|| {
        for signal in [libc::SIGINT, libc::SIGTERM] {
            // SAFETY: `note` does only what a handler may. A signal that was ignored stays so.
            unsafe {
                if libc::signal(signal, note as *const () as libc::sighandler_t) == libc::SIG_IGN {
                    libc::signal(signal, libc::SIG_IGN);
                }
            }
        }
    });
    INTERRUPTED.load(Ordering::Relaxed)
}
