//! The public handle and its verbs. Each checks its call, pins a snapshot, and hands the work to its store.

mod build;
mod builder;
mod doctor;
mod files;
mod filter;
mod handle;
mod id_map;
mod knn_graph;
mod per_query_filters;
mod pools;
mod radius;
mod rebuild;
mod rows;
mod search;
mod search_options;
mod snapshot;
mod store;
mod tune;
mod verify;
mod writes;

pub use builder::Builder;
pub use doctor::doctor;
pub use filter::Filter;
pub use handle::{Index, Info};
pub(crate) use pools::in_live_pool;
pub use search_options::SearchOptions;
pub(crate) use store::Target;
pub use tune::Tuning;
