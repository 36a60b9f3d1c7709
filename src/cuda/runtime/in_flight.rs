//! What may be running on a GPU, so that an asynchronous fault can name it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};

use crate::cuda::kernels::Kernel;
use crate::types::Plan;
use crate::util::sync::Mutex;

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    /// A build, load, save or write, with the last kernel that it queued.
    Build(Option<Kernel>),
    Search {
        kind: &'static str,
        queries: usize,
        k: usize,
        plan: Plan,
    },
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Build(None) => write!(f, "a build, load, save or write"),
            Self::Build(Some(kernel)) => {
                write!(f, "a build, load, save or write, up to kernel {:?}", kernel.name())
            }
            Self::Search { kind, queries, k, plan } => {
                write!(f, "a {kind} search (batch of {queries}, k = {k}, {plan} plan)")
            }
        }
    }
}

/// Holds its owner's operation until the host has seen that finish. Only a fault contends for it.
pub(crate) struct InFlightOp(Arc<Mutex<Option<Operation>>>);

impl InFlightOp {
    pub fn begin(&self, operation: Operation) {
        *self.0.lock() = Some(operation);
    }

    pub fn is_active(&self) -> bool {
        self.0.lock().is_some()
    }

    pub fn end(&self) {
        *self.0.lock() = None;
    }
}

#[derive(Default)]
pub(crate) struct InFlightOps(Mutex<Vec<Weak<Mutex<Option<Operation>>>>>);

impl InFlightOps {
    pub fn register(&self) -> InFlightOp {
        let in_flight = InFlightOp(Arc::default());
        let mut all = self.0.lock();
        if all.len() == all.capacity() {
            all.retain(|in_flight| in_flight.strong_count() > 0);
        }
        all.push(Arc::downgrade(&in_flight.0));
        in_flight
    }

    pub fn describe(&self) -> String {
        let mut counts = BTreeMap::<String, usize>::new();
        for operation in self.0.lock().iter().filter_map(|in_flight| *in_flight.upgrade()?.lock()) {
            *counts.entry(operation.to_string()).or_default() += 1;
        }
        if counts.is_empty() {
            return "nothing of warpwalk's".to_owned();
        }
        let counted = |(name, count)| if count == 1 { name } else { format!("{name} {count} times") };
        counts.into_iter().map(counted).collect::<Vec<_>>().join(", ")
    }
}
