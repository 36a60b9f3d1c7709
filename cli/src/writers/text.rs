//! A table for people, JSON Lines, and CSV.

use std::io::{self, Write};

use anyhow::Result;

use super::answers::{Answers, Hit};
use super::atomic::Output;
use crate::output;

#[derive(serde::Serialize)]
struct Line<'a> {
    query: u64,
    ids: &'a [u64],
    distances: &'a [f32],
    #[serde(skip_serializing_if = "Option::is_none")]
    cut_short: Option<bool>,
    backend: &'a str,
}

pub fn write_json(answers: &Answers, out: &mut dyn Write) -> io::Result<()> {
    let found = answers.found;
    let backend = &answers.found.backend().to_string();
    answers.queries.iter().enumerate().try_for_each(|(at, &query)| {
        let cut_short = answers.by_radius.then(|| found.is_cut_short(at));
        let ids = found.ids(at);
        let distances = found.distances(at);
        output::json_line(out, &Line { query, ids, distances, cut_short, backend })
    })
}

pub fn write_table(answers: &Answers, out: &mut dyn Write) -> io::Result<()> {
    let width = |largest: Option<u64>, name: &str| largest.unwrap_or(0).to_string().len().max(name.len());
    let id_width = width(answers.hits().map(|hit| hit.id).max(), "id");
    let query_width = width(answers.queries.iter().copied().max(), "query");
    writeln!(out, "{:>query_width$}   rank  {:>id_width$}  distance", "query", "id")?;
    for Hit { query, rank, id, distance, .. } in answers.hits() {
        // Debug, unlike Display, gives very small and very large numbers an exponent.
        writeln!(out, "{query:>query_width$}  {rank:>5}  {id:>id_width$}  {distance:?}")?;
    }
    Ok(())
}

pub fn write_csv(answers: &Answers, out: &mut Output) -> Result<()> {
    writeln!(out, "query,rank,id,distance{}", if answers.by_radius { ",cut_short" } else { "" })?;
    for Hit { query, rank, id, distance, cut_short } in answers.hits() {
        write!(out, "{query},{rank},{id},{distance:?}")?;
        if answers.by_radius {
            write!(out, ",{cut_short}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}
