//! JSON Lines: on each line, a list of numbers or an object that holds one.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::value::RawValue;

use super::attributes::{Cell, Cells};
use super::choice::{Choice, names_ids, quoted};
use super::matrix::{Lists, Rows, Values, narrow};
use super::{ids, lines};

type Object<'a> = BTreeMap<String, &'a RawValue>;

pub fn parse(text: &str, choice: &Choice) -> Result<Rows> {
    let (first_line, first) = lines::filled(text).next().context("it has no rows")?;
    let mut lists = Lists::default();
    let mut ids = Vec::new();
    let mut notes = Vec::new();
    let mut key = None;
    let mut id_key = None;
    let mut attributes = Vec::new();
    if first.trim().starts_with('[') {
        ensure!(!choice.names_any(), "its lines have no names: leave out --column and --id-column");
    } else {
        let object: Object = json(first.trim()).with_context(|| format!("line {first_line} (row 0)"))?;
        let names: Vec<_> = object.keys().cloned().collect();
        let holds_vector = |&at: &usize| is_number_list(object[&names[at]].get()) && !names_ids(&names[at]);
        let candidates: Vec<_> = (0..names.len()).filter(holds_vector).collect();
        key = Some(names[choice.vectors_among(&names, &candidates)?].clone());
        id_key = choice.ids_among(&names, &mut notes)?.map(|at| names[at].clone());
        attributes
            .extend(choice.attributes_among(&names)?.into_iter().map(|at| (names[at].clone(), Vec::new())));
    }
    let mut add = |text: &str| {
        let object: Object = if key.is_some() { json(text)? } else { Object::new() };
        let field =
            |key: &String| object.get(key).map(|it| it.get()).with_context(|| format!("it has no {key:?}"));
        if let Some(key) = &id_key {
            ids.push(field(key).and_then(ids::parse).with_context(|| choice.in_ids(key))?);
        }
        for (key, cells) in &mut attributes {
            cells.push(field(key).and_then(Cell::of_json).with_context(|| format!("attribute {key:?}"))?);
        }
        let values: Vec<f64> = json(key.as_ref().map_or(Ok(text), field)?)?;
        lists.values.extend(values.into_iter().map(narrow));
        lists.end_row()
    };
    for (row, (line, text)) in lines::filled(text).enumerate() {
        add(text.trim()).with_context(|| format!("line {line} (row {row})"))?;
    }
    let attributes = attributes.into_iter().map(|(_, cells)| Cells::new(cells)).collect();
    Ok(Rows {
        matrix: lists.into_matrix(Values::F32)?,
        ids: id_key.map(|_| ids),
        attributes,
        notes,
        doubt: None,
    })
}

/// One number is enough, even in quotes, so that an error names what is wrong with the rest.
fn is_number_list(json: &str) -> bool {
    let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) else { return false };
    items.iter().any(|item| item.get().trim_matches('"').parse::<f64>().is_ok())
}

fn json<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        // serde_json's own position counts from the start of `text`, not of the file.
        let message = error.to_string();
        let near = text.get(error.column().saturating_sub(12)..).unwrap_or(text);
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        anyhow!("{cause} near {}: each line must be one JSON object or list of finite numbers", quoted(near))
    })
}
