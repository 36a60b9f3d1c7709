//! `warpwalk::Index`, call for call.

use std::path::PathBuf;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use warpwalk::SaveOptions;

use crate::arguments::{GpuRows, Ids, Placement, Rows, Search};
use crate::attributes;
use crate::device::{Capsules, Pending, Prepared};
use crate::memory;
use crate::results::{self, Array, Columns, StoredRows, columns};
use crate::work::{Raised, run, run_search, run_until_signal};

#[pyclass(frozen, module = "warpwalk._native")]
pub struct Index(pub warpwalk::Index);

#[pymethods]
impl Index {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, placement: Placement) -> PyResult<Self> {
        run_until_signal(py, |stop| warpwalk::Index::load(path, &placement.to_load(stop)?)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8], placement: Placement) -> PyResult<Self> {
        run_until_signal(py, |stop| warpwalk::Index::from_bytes(bytes, &placement.to_load(stop)?)).map(Self)
    }

    #[staticmethod]
    fn update_file(
        py: Python<'_>,
        path: PathBuf,
        placement: Placement,
        change: Py<PyAny>,
    ) -> PyResult<Py<PyAny>> {
        let change = |index: &warpwalk::Index| {
            Python::attach(|py| change.call1(py, (Self(index.clone()),)).map_err(Raised))
        };
        let update = |stop| Ok(warpwalk::Index::update_file(path, &placement.to_load(stop)?, change));
        run_until_signal(py, update)?.map_err(|raised| raised.0)
    }

    #[staticmethod]
    fn import_file(
        py: Python<'_>,
        path: PathBuf,
        metric: Option<&str>,
        placement: Placement,
    ) -> PyResult<Self> {
        let import = |stop| warpwalk::Index::import(path, &placement.to_import(metric)?.cancel_when(stop));
        run_until_signal(py, import).map(Self)
    }

    #[staticmethod]
    fn merge(py: Python<'_>, indexes: Vec<Py<Self>>, placement: Placement) -> PyResult<Self> {
        let indexes = indexes.iter().map(|index| &index.get().0);
        run_until_signal(py, |stop| warpwalk::Index::merge(indexes, &placement.to_load(stop)?)).map(Self)
    }

    fn export_faiss(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, || self.0.export_faiss(path))
    }

    fn export_hnswlib(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, || self.0.export_hnswlib(path))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        memory::bytes(py, &run(py, || self.0.to_bytes())?)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run_until_signal(py, |stop| self.0.save_with(path, &SaveOptions::new().cancel_when(stop)))
    }

    fn save_changes(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run_until_signal(py, |stop| self.0.save_changes_with(path, &SaveOptions::new().cancel_when(stop)))
    }

    fn copy_to(&self, py: Python<'_>, placement: Placement) -> PyResult<Self> {
        run_until_signal(py, |stop| self.0.copy_to(&placement.to_load(stop)?)).map(Self)
    }

    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        results::info(py, self.0.info())
    }

    fn search<'py>(&self, py: Python<'py>, queries: Rows<'_>, search: Search<'_>) -> PyResult<Columns<'py>> {
        let queries = queries.view()?;
        let options = search.options()?;
        columns(py, &run_search(py, || self.0.search(queries, &options))?, Some(search.k))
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

    fn put(
        &self,
        py: Python<'_>,
        rows: Rows<'_>,
        ids: Ids<'_>,
        columns: attributes::Columns,
        replace: bool,
    ) -> PyResult<()> {
        let rows = rows.view()?;
        let ids = ids.as_slice()?;
        let put = if replace {
            warpwalk::Index::upsert_with_attributes
        } else {
            warpwalk::Index::add_with_attributes
        };
        run(py, || put(&self.0, ids, rows, &columns.0))
    }

    fn put_from_device(
        &self,
        py: Python<'_>,
        rows: GpuRows,
        ids: Ids<'_>,
        columns: attributes::Columns,
        replace: bool,
    ) -> PyResult<()> {
        let ids = ids.as_slice()?;
        let put =
            if replace { warpwalk::Index::upsert_from_device } else { warpwalk::Index::add_from_device };
        // SAFETY: `rows` keeps its array and its stream alive.
        run(py, || unsafe { put(&self.0, ids, rows.vectors()?, &columns.0, rows.stream) })
    }

    fn remove(&self, py: Python<'_>, ids: Ids<'_>) -> PyResult<usize> {
        let ids = ids.as_slice()?;
        run(py, || self.0.remove(ids))
    }

    fn compact(&self, py: Python<'_>) -> PyResult<()> {
        run(py, || self.0.compact())
    }

    fn get<'py>(&self, py: Python<'py>, ids: Ids<'_>) -> PyResult<StoredRows<'py>> {
        let ids = ids.as_slice()?;
        results::rows(py, run(py, || self.0.get(ids))?)
    }

    /// With the attributes of the rows that are present.
    fn get_with_attributes<'py>(
        &self,
        py: Python<'py>,
        ids: Ids<'_>,
    ) -> PyResult<(StoredRows<'py>, Vec<Bound<'py, PyDict>>)> {
        let ids = ids.as_slice()?;
        let rows = run(py, || self.0.get_with_attributes(ids))?;
        let attributes =
            rows.iter().flatten().map(|row| attributes::of_row(py, row)).collect::<PyResult<_>>()?;
        Ok((results::rows(py, rows.into_iter().map(|row| Some(row?.vector)).collect())?, attributes))
    }

    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, u64>> {
        Ok(run(py, || self.0.ids())?.into_pyarray(py))
    }
}
