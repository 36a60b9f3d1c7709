//! What the Python side passes in, already checked for type and layout.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyList;
use warpwalk::gpu::DeviceVectors;
use warpwalk::{
    BuildOptions, Element, ImportOptions, LoadOptions, Metric, Plan, SearchOptions, Vectors, f16,
};

use crate::filter::Filter;
use crate::memory::reserve;
use crate::work::{Stop, raise};

pub type Ids<'py> = PyReadonlyArray1<'py, u64>;

pub enum Rows<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F16(PyReadonlyArray2<'py, f16>),
    I8(PyReadonlyArray2<'py, i8>),
    U8(PyReadonlyArray2<'py, u8>),
}

// The derived one formats an error for each variant that it passes over, which takes microseconds.
impl<'py> FromPyObject<'_, 'py> for Rows<'py> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let rows = array.extract().map(Self::F32).or_else(|_| array.extract().map(Self::F16));
        rows.or_else(|_| array.extract().map(Self::I8)).or_else(|_| array.extract().map(Self::U8))
    }
}

impl Rows<'_> {
    pub fn view(&self) -> PyResult<Vectors<'_>> {
        fn view<'a, T: Element + numpy::Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<Vectors<'a>> {
            Vectors::new(array.as_slice()?, array.shape()[1]).map_err(raise)
        }
        match self {
            Self::F32(array) => view(array),
            Self::F16(array) => view(array),
            Self::I8(array) => view(array),
            Self::U8(array) => view(array),
        }
    }
}

/// Dense rows on a GPU. The Python object that this is read from keeps them, and the stream, alive.
#[derive(FromPyObject)]
pub struct GpuRows {
    address: u64,
    shape: (usize, usize),
    element: String,
    pub stream: usize,
}

impl GpuRows {
    pub fn vectors(&self) -> warpwalk::Result<DeviceVectors> {
        Ok(DeviceVectors::new(self.address, self.shape.0, self.shape.1, self.element.parse()?))
    }
}

#[derive(FromPyObject)]
pub struct Placement {
    device: String,
    keep_host_copy: bool,
    rows_on_host: bool,
    rows_on_disk: bool,
}

/// The three kinds of options share these names.
macro_rules! placed {
    ($options:expr, $placement:expr) => {
        $options
            .device($placement.device.parse()?)
            .keep_host_copy($placement.keep_host_copy)
            .rows_on_host($placement.rows_on_host)
            .rows_on_disk($placement.rows_on_disk)
    };
}

impl Placement {
    pub fn to_load(&self, stop: Stop) -> warpwalk::Result<LoadOptions> {
        Ok(placed!(LoadOptions::new(), self).cancel_when(stop))
    }

    pub fn to_import(&self, metric: Option<&str>) -> warpwalk::Result<ImportOptions> {
        let options = placed!(ImportOptions::new(), self);
        Ok(match metric {
            Some(metric) => options.metric(metric.parse()?),
            None => options,
        })
    }

    pub fn to_build(&self, metric: Metric) -> warpwalk::Result<BuildOptions> {
        Ok(placed!(BuildOptions::new(metric), self))
    }
}

pub struct Search<'py> {
    pub k: usize,
    recall: Option<f64>,
    effort: Option<f32>,
    exact: Option<bool>,
    filter: Option<Py<Filter>>,
    filter_each: Option<Bound<'py, PyList>>,
}

// By place, which is sooner than by name.
impl<'py> FromPyObject<'_, 'py> for Search<'py> {
    type Error = PyErr;

    fn extract(search: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (k, recall, effort, exact, filter, filter_each) = search.extract()?;
        Ok(Self { k, recall, effort, exact, filter, filter_each })
    }
}

impl Search<'_> {
    pub fn options(&self) -> PyResult<SearchOptions> {
        let mut options = SearchOptions::new(self.k);
        if let Some(recall) = self.recall {
            options = options.recall(recall);
        }
        if let Some(effort) = self.effort {
            options = options.effort(effort);
        }
        if let Some(exact) = self.exact {
            options = options.plan(if exact { Plan::Exact } else { Plan::Graph });
        }
        if let Some(filter) = &self.filter {
            options = options.filter(&filter.get().0);
        }
        if let Some(listed) = &self.filter_each {
            let mut filters = reserve(listed.len(), "filters")?;
            for filter in listed {
                filters.push(filter.cast::<Filter>()?.get().0.clone());
            }
            options = options.filter_each(&filters);
        }
        Ok(options)
    }
}
