//! `warpwalk::Builder`, for the batches that `Index.build` goes through.

use pyo3::prelude::*;
use warpwalk::BuildOptions;

use crate::arguments::{GpuRows, Ids, Placement, Rows};
use crate::attributes::Columns;
use crate::index::Index;
use crate::work::{Watch, raise, run};

/// `CU_STREAM_PER_THREAD`, which names another stream on another thread.
const PER_THREAD_STREAM: usize = 2;

#[pyclass(module = "warpwalk._native")]
pub struct Builder {
    /// Until it is finished.
    builder: Option<warpwalk::Builder>,
    watch: Watch,
}

#[derive(FromPyObject)]
pub struct Recipe {
    metric: String,
    seed: u64,
    element: Option<String>,
    memory_budget: Option<usize>,
}

impl Recipe {
    fn options(self, placement: &Placement) -> warpwalk::Result<BuildOptions> {
        let mut options = placement.to_build(self.metric.parse()?)?.seed(self.seed);
        if let Some(element) = self.element {
            options = options.element(element.parse()?);
        }
        if let Some(bytes) = self.memory_budget {
            options = options.memory_budget(bytes);
        }
        Ok(options)
    }
}

const UNFINISHED: &str = "Index.build finishes a builder last";

#[pymethods]
impl Builder {
    #[new]
    fn new(
        py: Python<'_>,
        recipe: Recipe,
        placement: Placement,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let watch = Watch::new(progress);
        let options = watch.over(recipe.options(&placement).map_err(raise)?);
        Ok(Self { builder: Some(run(py, || warpwalk::Builder::new(&options))?), watch })
    }

    fn backend(&self) -> String {
        self.builder.as_ref().expect(UNFINISHED).backend().to_string()
    }

    fn expect_rows(&mut self, rows: usize) -> PyResult<()> {
        self.builder.as_mut().expect(UNFINISHED).expect_rows(rows).map_err(raise)
    }

    fn add(
        &mut self,
        py: Python<'_>,
        rows: Rows<'_>,
        ids: Option<Ids<'_>>,
        columns: Columns,
    ) -> PyResult<()> {
        let builder = self.builder.as_mut().expect(UNFINISHED);
        let rows = rows.view()?;
        let ids = ids.as_ref().map(Ids::as_slice).transpose()?;
        self.watch.run(py, || builder.add_with_attributes(ids, rows, &columns.0))
    }

    fn add_from_device(
        &mut self,
        py: Python<'_>,
        rows: GpuRows,
        ids: Option<Ids<'_>>,
        columns: Columns,
    ) -> PyResult<()> {
        let builder = self.builder.as_mut().expect(UNFINISHED);
        let ids = ids.as_ref().map(Ids::as_slice).transpose()?;
        // SAFETY: `rows` keeps its array and its stream alive.
        let add = || unsafe { builder.add_from_device(ids, rows.vectors()?, &columns.0, rows.stream) };
        if rows.stream == PER_THREAD_STREAM { run(py, add) } else { self.watch.run(py, add) }
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<Index> {
        let builder = self.builder.take().expect(UNFINISHED);
        self.watch.run(py, || builder.finish()).map(Index)
    }
}
