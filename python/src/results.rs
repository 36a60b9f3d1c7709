//! What the Python side gets back: plain tuples and dictionaries, which it gives names and types.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use warpwalk::{Info, Neighbors};

use crate::memory::{collect, reserve};
use crate::work::{exception, raise, run};

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// The ids and the distances of all the queries, end to end; then the counts, the back end, the plan,
/// and the number of queries that were scanned.
pub type Columns<'py> = (Array<'py, u64>, Array<'py, f32>, Array<'py, u32>, String, String, usize);

pub type StoredRows<'py> = (Array<'py, f32>, Array<'py, bool>);

/// Out of range as an index into any array. NumPy would read `u64::MAX` as -1, the last row.
const PADDING_ID: u64 = i64::MAX as u64;

/// With a `width`, each list is padded to it.
pub fn columns<'py>(py: Python<'py>, found: &Neighbors, width: Option<usize>) -> PyResult<Columns<'py>> {
    let queries = 0..found.num_queries();
    let counts = collect(queries.clone().map(|query| found.ids(query).len() as u32), "answers")?;
    let room = |query: usize| width.unwrap_or(counts[query] as usize);
    let total = queries.clone().map(room).sum();
    let mut ids = reserve(total, "hits")?;
    let mut distances = reserve(total, "hits")?;
    for query in queries {
        let end = ids.len() + room(query);
        ids.extend_from_slice(found.ids(query));
        ids.resize(end, PADDING_ID);
        distances.extend_from_slice(found.distances(query));
        distances.resize(end, f32::INFINITY);
    }
    let backend = found.backend().to_string();
    let plan = found.plan().to_string();
    Ok((
        ids.into_pyarray(py),
        distances.into_pyarray(py),
        counts.into_pyarray(py),
        backend,
        plan,
        found.scanned(),
    ))
}

/// The values of the rows that are present, end to end, and which rows those are. One array for each
/// row would take a Python allocation that panics when it fails.
pub fn rows(py: Python<'_>, rows: Vec<Option<Vec<f32>>>) -> PyResult<StoredRows<'_>> {
    let present = collect(rows.iter().map(Option::is_some), "rows")?;
    let mut values = reserve(rows.iter().flatten().map(Vec::len).sum(), "values")?;
    for row in rows.into_iter().flatten() {
        values.extend_from_slice(&row);
    }
    Ok((values.into_pyarray(py), present.into_pyarray(py)))
}

pub fn info(py: Python<'_>, info: Info) -> PyResult<Bound<'_, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("len", info.len)?;
    fields.set_item("removed", info.removed)?;
    fields.set_item("dim", info.dim)?;
    fields.set_item("element", info.element.to_string())?;
    fields.set_item("metric", info.metric.to_string())?;
    fields.set_item("degree", info.degree)?;
    fields.set_item("recall", info.recall)?;
    fields.set_item("effort", info.effort)?;
    fields.set_item("seed", info.seed)?;
    fields.set_item("built_on", info.built_on.to_string())?;
    fields.set_item("backend", info.backend.to_string())?;
    let attributes = info.attributes.into_iter().map(|(name, kind)| (name, kind.to_string()));
    fields.set_item("attributes", Vec::from_iter(attributes).into_py_dict(py)?)?;
    Ok(fields)
}

#[pyfunction]
pub fn doctor<'py>(py: Python<'py>, device: &str) -> PyResult<Bound<'py, PyDict>> {
    let device = device.parse().map_err(raise)?;
    let found = run(py, || Ok(warpwalk::doctor(device)))?;
    let fields = PyDict::new(py);
    let problem = found.problem.as_ref();
    fields.set_item("status", found.status.to_string())?;
    fields.set_item("backend", found.backend.to_string())?;
    fields.set_item("cause", problem.map(|problem| &problem.cause))?;
    fields.set_item("remedy", problem.map(|problem| &problem.remedy))?;
    fields.set_item("error", problem.map(|problem| exception(py, &problem.error)).transpose()?)?;
    fields.set_item("gpu", found.stack.gpu)?;
    fields.set_item("compute_capability", found.stack.compute_capability)?;
    fields.set_item("cuda", found.stack.cuda)?;
    fields.set_item("kernel_driver", found.stack.kernel_driver)?;
    fields.set_item("user_driver", found.stack.user_driver)?;
    fields.set_item("library", found.stack.library)?;
    Ok(fields)
}
