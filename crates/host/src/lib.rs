//! What the driver needs of the machine that it runs on. Each module imports only those before it.

pub mod cpu;

pub mod os;

pub mod config;

pub mod toolchain;
