//! Plans a search whose queries and answers stay in device memory.

use std::sync::Arc;

use super::own_filters::OwnFilters;
use super::pointers::DeviceQueries;
use super::searcher::Searcher;
use crate::cuda::pipeline::{Launches, Reads};
use crate::cuda::runtime::Operation;
use crate::search::{Request, Selections};
use crate::types::{Error, Plan, Result};

pub(crate) struct Planned {
    pub launches: Box<dyn Launches>,
    pub operation: Operation,
    pub plan: Plan,
    /// All that the launches read beside the snapshot.
    pub held: Arc<dyn Send + Sync>,
}

impl Searcher {
    pub fn plan_on_device(
        &self,
        kind: &'static str,
        request: &Request,
        selections: &Selections,
        queries: DeviceQueries,
    ) -> Result<Planned> {
        if self.device.disk_rows().is_some() {
            let message =
                format!("an index with rows_on_disk takes no {kind} search: search from host memory");
            return Err(Error::invalid(message));
        }
        let DeviceQueries { len, element, .. } = queries;
        let (launches, plan, held): (Box<dyn Launches>, _, _) = match selections {
            Selections::Shared(selection) => {
                let filter = self.filter(selection, request, len, element)?;
                let pipeline =
                    self.plan(kind, request, filter, len, element, Reads::Few).0.with_any_scan(&self.device);
                let plan = pipeline.plan();
                (Box::new(pipeline), plan, selection.clone() as _)
            }
            Selections::Each(groups) => {
                let OwnFilters { parts, held } =
                    self.plan_own_filters(groups, request, element, request.k, false)?;
                let plan = parts.plan();
                (Box::new(parts), plan, held)
            }
        };
        Ok(Planned {
            launches,
            operation: Operation::Search { kind, queries: len, k: request.k, plan },
            plan,
            held,
        })
    }
}
