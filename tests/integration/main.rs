//! The tests that span several crates. They are one program, so that the driver is linked once.
//!
//! A module's name picks its tests: `cargo test --test integration differential`.

#[cfg(unix)]
mod builds;
#[cfg(unix)]
mod captures;
mod cases;
mod chains;
mod checks;
#[cfg(unix)]
mod command;
mod command_buffer;
#[cfg(unix)]
mod debugger;
mod device;
mod differential;
#[cfg(unix)]
mod findings;
mod fuzz;
mod image_sampling;
mod language;
mod library;
mod line_probes;
mod llvm;
mod math;
#[cfg(unix)]
mod programs;
mod random_graphs;
mod spirv;
mod support;
mod targets;
mod traces;
