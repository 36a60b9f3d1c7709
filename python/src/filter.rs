//! `warpwalk::Filter`, and the ways to make one.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpwalk::col;

use crate::attributes::Value;
use crate::memory::collect;
use crate::work::run;

/// Fewer ids than this are sorted sooner than the GIL changes hands.
const FEW_IDS: usize = 1024;

#[pyclass(frozen, module = "warpwalk._native")]
pub struct Filter(pub warpwalk::Filter);

#[pymethods]
impl Filter {
    #[new]
    fn new(py: Python<'_>, ids: PyReadonlyArray1<'_, u64>, allow: bool) -> PyResult<Self> {
        // The filter keeps this vector, and so allocates little of its own.
        let ids = collect(ids.as_slice()?.iter().copied(), "ids of a filter")?;
        let is_few = ids.len() < FEW_IDS;
        let make = || Self(if allow { warpwalk::Filter::allow(ids) } else { warpwalk::Filter::deny(ids) });
        if is_few { Ok(make()) } else { run(py, || Ok(make())) }
    }

    #[staticmethod]
    fn test(name: &str, operator: &str, value: Value) -> PyResult<Self> {
        let (column, Value(value)) = (col(name), value);
        Ok(Self(match operator {
            "==" => column.eq(value),
            "!=" => column.ne(value),
            "<" => column.lt(value),
            "<=" => column.le(value),
            ">" => column.gt(value),
            ">=" => column.ge(value),
            "contains" => column.contains(value),
            _ => return Err(PyValueError::new_err(format!("unknown operator {operator}"))),
        }))
    }

    #[staticmethod]
    fn isin(name: &str, values: Vec<Value>) -> Self {
        Self(col(name).is_in(values.into_iter().map(|value| value.0)))
    }

    fn __and__(&self, other: &Self) -> Self {
        Self(self.0.clone() & other.0.clone())
    }

    fn __or__(&self, other: &Self) -> Self {
        Self(self.0.clone() | other.0.clone())
    }

    fn __invert__(&self) -> Self {
        Self(!self.0.clone())
    }
}
