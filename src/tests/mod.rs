//! The production code, run over the simulated driver. `tests/loom.sh` runs the models.

#[cfg(not(loom))]
mod budget;
#[cfg(not(loom))]
mod capture;
#[cfg(not(loom))]
mod combining;
#[cfg(not(loom))]
mod faults;
#[cfg(not(loom))]
mod host_rows;
#[cfg(not(loom))]
mod huge;
#[cfg(loom)]
mod models;
#[cfg(not(loom))]
mod pointers;
mod rig;
#[cfg(not(loom))]
mod streams;
#[cfg(not(loom))]
mod sweep;
#[cfg(not(loom))]
mod transfers;
#[cfg(not(loom))]
mod upkeep;
#[cfg(not(loom))]
mod writes;
