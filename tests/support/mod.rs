//! What the test suites share: the devices to run on, seeded data, and an `f64` oracle.

// Each suite is its own crate, and uses only a part of this.
#![allow(dead_code)]

pub mod data;
pub mod devices;
pub mod oracle;
