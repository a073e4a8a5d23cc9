//! WeftCL, an OpenCL driver for CPUs. `docs/architecture.md` explains the layers.

mod api;
pub mod compiler;
pub mod config;
pub mod device;
mod diagnose;
pub mod error;
mod float_mode;
pub mod ir;
mod os;
pub mod ranges;
mod runtime;
pub mod spirv;
mod sys;
pub mod toolchain;
pub mod trail;
