//! WeftCL, an OpenCL driver for CPUs. `docs/architecture.md` explains the layers.

pub mod device;
pub mod ir;
pub mod spirv;
