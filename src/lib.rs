//! WeftCL, an OpenCL driver for CPUs. This crate is its C interface; `docs/architecture.md` maps the others.

mod api;
