//! Ways to write that, unlike `println!`, never panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

/// Writes `value` as one line of JSON.
pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// Tells the person at the terminal, on standard error.
pub fn note(message: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{message}");
}

/// Passes on the library's warnings, such as that it waits for another writer.
pub fn note_warnings() {
    let plain = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    plain.with_max_level(tracing::Level::WARN).with_writer(io::stderr).log_internal_errors(false).init();
}

/// Such as "1 row" or "2 rows".
pub fn count(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
