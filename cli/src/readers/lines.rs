//! The lines of a text, whichever system ended them.

/// The lines that are not blank, each after its number.
pub fn filled(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines).filter(|(_, text)| !text.trim().is_empty())
}
