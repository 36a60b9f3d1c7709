//! Which of a file's columns or arrays hold the vectors and the ids.

use anyhow::{Context, Result, bail};

use super::wanted::Wanted;

#[derive(Clone, Copy, Default)]
pub struct Choice<'a> {
    /// From `--column`.
    pub column: Option<&'a str>,
    pub ids: IdChoice<'a>,
    pub attributes: &'a [Wanted],
    /// Whether the rows are queries.
    pub queries: bool,
}

#[derive(Clone, Copy, Default)]
pub enum IdChoice<'a> {
    #[default]
    Unwanted,
    /// Those of a column called `id` or `ids`, if there is one.
    Usual,
    /// From `--id-column`.
    Named(&'a str),
}

impl Choice<'_> {
    pub fn names_any(&self) -> bool {
        self.column.is_some() || matches!(self.ids, IdChoice::Named(_))
    }

    /// The place among `names` of the vectors: the one asked for, or else the only candidate.
    pub fn vectors_among(&self, names: &[String], candidates: &[usize]) -> Result<usize> {
        match (self.column, candidates) {
            (Some(name), _) => find(names, name),
            (None, &[only]) => Ok(only),
            (None, []) => bail!(
                "none of its columns or arrays holds a whole vector in each row: it has {}",
                list(names)
            ),
            (None, _) => bail!(
                "the vectors could be any of {}: choose with --column",
                list(candidates.iter().map(|&at| &names[at]))
            ),
        }
    }

    /// The place among `names` of each attribute.
    pub fn attributes_among(&self, names: &[String]) -> Result<Vec<usize>> {
        self.attributes.iter().map(|wanted| find(names, &wanted.name).context("--attributes")).collect()
    }

    /// The place among `names` of the ids.
    pub fn ids_among(&self, names: &[String], notes: &mut Vec<String>) -> Result<Option<usize>> {
        match self.ids {
            IdChoice::Unwanted => return Ok(None),
            IdChoice::Named(name) => return find(names, name).map(Some),
            IdChoice::Usual => {}
        }
        let is_usual = |at: &usize| is_usual_id(&names[*at]);
        let likely: Vec<_> = names.iter().filter(|name| names_ids(name)).collect();
        match (0..names.len()).filter(is_usual).collect::<Vec<_>>()[..] {
            [only] => return Ok(Some(only)),
            [] if likely.is_empty() => {}
            [] => notes.push(format!("no ids are taken from {} without --id-column", list(likely))),
            _ => bail!("the ids could be any of {}: choose with --id-column", list(likely)),
        }
        Ok(None)
    }

    /// Says where an error among the ids was, and how to do without ids that nobody asked for.
    pub fn in_ids(&self, name: &str) -> String {
        match self.ids {
            IdChoice::Usual => {
                format!("ids from {name:?} (or use --id-column, --ids or build --row-numbers)")
            }
            _ => format!("ids from {name:?}"),
        }
    }
}

/// The place of `wanted` among `names`. Letter case counts only where it tells two apart.
pub fn find(names: &[String], wanted: &str) -> Result<usize> {
    let exact = names.iter().any(|name| name == wanted);
    let fits = |at: &usize| if exact { names[*at] == wanted } else { same(&names[*at], wanted) };
    match (0..names.len()).filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => bail!("it has no column or array {wanted:?}, only {}", list(names)),
        _ => bail!("it has several columns or arrays called {wanted:?}"),
    }
}

/// Whether a column with this name gives the ids unasked.
pub fn is_usual_id(name: &str) -> bool {
    same(name, "id") || same(name, "ids")
}

/// Whether a column's name says that it holds ids or row numbers.
pub fn names_ids(name: &str) -> bool {
    const WORDS: [&str; 10] = ["id", "ids", "idx", "index", "key", "pk", "row", "rowid", "uid", "uuid"];
    // What pandas calls an index that has no name.
    const PANDAS: [&str; 3] = ["Unnamed: ", "__index_level_", "level_0"];
    let last_word = name.rsplit([' ', '_', '-', '.', '/']).next().unwrap_or(name);
    WORDS.iter().any(|word| same(last_word, word))
        || PANDAS.iter().any(|start| name.starts_with(start))
        || name.ends_with("Id")
        || name.strip_suffix("ID").is_some_and(|start| start.ends_with(char::is_lowercase))
}

/// The names in quotes, without the middle of a long list.
pub fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| quoted(name)).collect();
    if names.len() > 24 {
        let middle = 20..names.len() - 2;
        names.splice(middle.clone(), [format!("{} more", middle.len())]);
    }
    if names.is_empty() { "nothing".to_owned() } else { names.join(", ") }
}

/// Text from a file, short enough for a message.
pub fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(80).collect::<String>())
}

fn same(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}
