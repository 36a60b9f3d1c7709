//! An id in text.

use anyhow::{Result, bail, ensure};

use super::choice::quoted;

/// One id. It may be written as a float, as in `12.0`, if no digit can have been lost.
pub fn parse(text: &str) -> Result<u64> {
    let bare = text.trim().trim_matches('"');
    if let Ok(id) = bare.parse() {
        return Ok(id);
    }
    let Some(value) = bare.parse().ok().filter(|value: &f64| *value >= 0.0 && value.fract() == 0.0) else {
        bail!("it has {}, but an id is a whole number from 0 to {}", quoted(text), u64::MAX)
    };
    let id = value as u64;
    let digits = bare.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).count();
    // `1.000` is a thousand in much of the world.
    let is_plain = id < 1 << 53 && digits >= id.to_string().len() && !bare.ends_with(".000");
    ensure!(
        is_plain,
        "it has {}, which may be rounded: write every digit of an id, up to {}",
        quoted(text),
        u64::MAX
    );
    Ok(id)
}
