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

/// Such as "1 row" or "2 rows".
pub fn count(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
