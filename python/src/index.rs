//! `warpwalk::Index`, call for call.

use std::path::PathBuf;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::arguments::{Ids, Placement, Rows, Search};
use crate::device::{Capsules, Pending, Prepared};
use crate::memory;
use crate::results::{self, Array, Columns, columns};
use crate::work::{Raised, run, run_build};

#[pyclass(frozen, module = "warpwalk._native")]
pub struct Index(warpwalk::Index);

#[pymethods]
impl Index {
    #[staticmethod]
    fn build(
        py: Python<'_>,
        rows: Rows<'_>,
        ids: Option<Ids<'_>>,
        metric: &str,
        seed: u64,
        placement: Placement,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let rows = rows.view()?;
        let ids = ids.as_ref().map(Ids::as_slice).transpose()?;
        let built = run_build(py, placement.to_build(metric)?.seed(seed), progress, |options| match ids {
            Some(ids) => warpwalk::Index::build_with_ids(ids, rows, options),
            None => warpwalk::Index::build(rows, options),
        });
        built.map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, placement: Placement) -> PyResult<Self> {
        let options = placement.to_load()?;
        run(py, || warpwalk::Index::load(path, &options)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8], placement: Placement) -> PyResult<Self> {
        let options = placement.to_load()?;
        run(py, || warpwalk::Index::from_bytes(bytes, &options)).map(Self)
    }

    #[staticmethod]
    fn update_file(
        py: Python<'_>,
        path: PathBuf,
        placement: Placement,
        change: Py<PyAny>,
    ) -> PyResult<Py<PyAny>> {
        let options = placement.to_load()?;
        let change = |index: &warpwalk::Index| {
            Python::attach(|py| change.call1(py, (Self(index.clone()),)).map_err(Raised))
        };
        run(py, || Ok(warpwalk::Index::update_file(path, &options, change)))?.map_err(|raised| raised.0)
    }

    #[staticmethod]
    fn import_file(
        py: Python<'_>,
        path: PathBuf,
        metric: Option<&str>,
        placement: Placement,
    ) -> PyResult<Self> {
        let options = placement.to_import(metric)?;
        run(py, || warpwalk::Index::import(path, &options)).map(Self)
    }

    fn export_hnswlib(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, || self.0.export_hnswlib(path))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        memory::bytes(py, &run(py, || self.0.to_bytes())?)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, || self.0.save(path))
    }

    fn copy_to(&self, py: Python<'_>, placement: Placement) -> PyResult<Self> {
        let options = placement.to_load()?;
        run(py, || self.0.copy_to(&options)).map(Self)
    }

    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        results::info(py, self.0.info())
    }

    fn search<'py>(&self, py: Python<'py>, queries: Rows<'_>, search: Search<'_>) -> PyResult<Columns<'py>> {
        let queries = queries.view()?;
        let options = search.options()?;
        columns(py, &run(py, || self.0.search(queries, &options))?, Some(search.k))
    }

    fn search_radius<'py>(
        &self,
        py: Python<'py>,
        queries: Rows<'_>,
        radius: f32,
        search: Search<'_>,
    ) -> PyResult<(Columns<'py>, Array<'py, bool>)> {
        let queries = queries.view()?;
        let options = search.options()?;
        let found = run(py, || self.0.search_radius(queries, radius, &options))?;
        let cut_short = (0..found.num_queries()).map(|query| found.is_cut_short(query));
        Ok((columns(py, &found, None)?, memory::collect(cut_short, "answers")?.into_pyarray(py)))
    }

    fn knn_graph<'py>(
        &self,
        py: Python<'py>,
        search: Search<'_>,
        include_self: bool,
    ) -> PyResult<(Array<'py, u64>, Columns<'py>)> {
        let options = search.options()?;
        let (ids, found) = run(py, || self.0.knn_graph(&options, include_self))?;
        Ok((ids.into_pyarray(py), columns(py, &found, Some(search.k))?))
    }

    fn verify(&self, py: Python<'_>) -> PyResult<()> {
        run(py, || self.0.verify())
    }

    fn search_on_stream(
        &self,
        arrays: Capsules,
        search: Search<'_>,
        timed: bool,
        stream: usize,
    ) -> PyResult<Pending> {
        Pending::queue(&self.0, arrays, search, timed, stream)
    }

    fn prepare(&self, arrays: Capsules, search: Search<'_>) -> PyResult<Prepared> {
        Prepared::new(&self.0, arrays, search)
    }

    fn tune(&self, py: Python<'_>, queries: Rows<'_>, k: usize, recall: f64) -> PyResult<(f32, f64, String)> {
        let queries = queries.view()?;
        let tuning = run(py, || self.0.tune(queries, k, recall))?;
        Ok((tuning.effort, tuning.recall, tuning.plan.to_string()))
    }

    fn add(&self, py: Python<'_>, rows: Rows<'_>, ids: Ids<'_>) -> PyResult<()> {
        let rows = rows.view()?;
        let ids = ids.as_slice()?;
        run(py, || self.0.add(ids, rows))
    }

    fn upsert(&self, py: Python<'_>, rows: Rows<'_>, ids: Ids<'_>) -> PyResult<()> {
        let rows = rows.view()?;
        let ids = ids.as_slice()?;
        run(py, || self.0.upsert(ids, rows))
    }

    fn remove(&self, py: Python<'_>, ids: Ids<'_>) -> PyResult<usize> {
        let ids = ids.as_slice()?;
        run(py, || self.0.remove(ids))
    }

    fn compact(&self, py: Python<'_>) -> PyResult<()> {
        run(py, || self.0.compact())
    }

    fn get<'py>(&self, py: Python<'py>, ids: Ids<'_>) -> PyResult<(Array<'py, f32>, Array<'py, bool>)> {
        let ids = ids.as_slice()?;
        results::rows(py, run(py, || self.0.get(ids))?)
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, u64>> {
        Ok(run(py, || self.0.ids())?.into_pyarray(py))
    }
}
