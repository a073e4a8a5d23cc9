//! What the driver needs of the machine that it runs on. Each module imports only those before it.

mod names;

pub use self::names::demangled;

pub mod cpu;

pub mod os;

pub mod config;

pub mod toolchain;
