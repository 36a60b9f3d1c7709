//! A comma in a number may mark decimals or thousands.

/// Whether `cell` could be a whole number with a thousands comma, such as `1,234`.
pub fn may_be_thousands(cell: &str) -> bool {
    cell.trim_start_matches('-')
        .split_once(',')
        .is_some_and(|(high, low)| (1..=3).contains(&high.len()) && !high.starts_with('0') && low.len() == 3)
}
