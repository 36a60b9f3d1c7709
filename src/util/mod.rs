//! What threads and snapshots share state through, what a fork leaves, and how calls are traced.

mod cache;
mod crew;
mod fork;
mod life;
mod paged;
mod published;
mod scramble;
mod slot_set;
pub(crate) mod sync;
mod trace;
mod trie;

pub(crate) use cache::Cache;
pub(crate) use crew::Crew;
pub(crate) use fork::{ChildHook, PerProcess, generation};
pub(crate) use life::{Life, Lives};
pub(crate) use paged::Paged;
pub(crate) use published::{OwnedPin, Pin, Published};
pub(crate) use scramble::{scramble, unscramble};
pub(crate) use slot_set::{SlotSet, slots_in};
pub(crate) use trace::span;
pub(crate) use trie::Trie;
