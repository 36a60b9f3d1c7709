//! Sequences of writes, searches, saves and loads, against the model of the property tests.

#![no_main]

#[path = "../../tests/contract/model/machine.rs"]
mod machine;

use std::cell::Cell;

use libfuzzer_sys::fuzz_target;
use warpwalk::Device;

fuzz_target!(|input: &[u8]| {
    let used = Cell::new(0);
    let mut choose =
        |count: usize| input.get(used.replace(used.get() + 1)).map_or(0, |&byte| usize::from(byte) % count);
    let mut machine = machine::Machine::new(Device::Cpu, choose(12), &mut choose);
    while used.get() < input.len() {
        machine.step(&mut choose);
    }
    machine.finish();
});
