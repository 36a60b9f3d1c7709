//! Attributes and their values, to and from Python.

use numpy::PyReadonlyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyFloat, PyFrozenSet, PyString};
use warpwalk::{AttributeValue, Attributes, Row};

/// Each column's name, type and values, which are of that type.
pub struct Columns(pub Attributes);

impl<'py> FromPyObject<'_, 'py> for Columns {
    type Error = PyErr;

    fn extract(columns: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut all = Attributes::new();
        for (name, kind, values) in columns.extract::<Vec<(String, String, Bound<'py, PyAny>)>>()? {
            all = match &*kind {
                "integers" => all
                    .integers(&name, values.extract::<PyReadonlyArray1<i64>>()?.as_slice()?.iter().copied()),
                "floats" => {
                    all.floats(&name, values.extract::<PyReadonlyArray1<f64>>()?.as_slice()?.iter().copied())
                }
                "strings" => all.strings(&name, values.extract::<Vec<PyBackedStr>>()?),
                _ => all.tags(&name, values.extract::<Vec<Vec<PyBackedStr>>>()?),
            };
        }
        Ok(Self(all))
    }
}

/// A `str`, a `float`, or an `int` of 64 bits.
pub struct Value(pub AttributeValue);

impl<'py> FromPyObject<'_, 'py> for Value {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(match () {
            () if value.is_instance_of::<PyString>() => value.extract::<String>()?.into(),
            () if value.is_instance_of::<PyFloat>() => value.extract::<f64>()?.into(),
            () => value.extract::<i64>()?.into(),
        }))
    }
}

pub fn of_row<'py>(py: Python<'py>, row: &Row) -> PyResult<Bound<'py, PyDict>> {
    let attributes = PyDict::new(py);
    for (name, value) in &row.attributes {
        let value = match value {
            AttributeValue::Integer(number) => number.into_py_any(py)?,
            AttributeValue::Float(number) => number.into_py_any(py)?,
            AttributeValue::String(text) => text.into_py_any(py)?,
            AttributeValue::Tags(tags) => PyFrozenSet::new(py, tags)?.into_py_any(py)?,
            other => unreachable!("this module is built with the library, which has no {other}"),
        };
        attributes.set_item(name, value)?;
    }
    Ok(attributes)
}
