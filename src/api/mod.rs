//! The C surface. An entry point checks its arguments, turns pointers into values and calls the runtime.
//!
//! Entry points are safe functions, for which `#[entry_point]` writes the C functions. Their pointer arguments have
//! the types of [`pointer`], [`list`] and [`handle`], which stand for a C caller's promises.

#![allow(non_snake_case, non_upper_case_globals, clippy::too_many_arguments)]

mod absent;
mod buffer;
mod call;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod dispatch;
mod enqueue;
mod event;
mod handle;
mod image;
mod image_transfer;
mod info;
mod kernel;
mod kernel_info;
mod launch;
mod leaks;
mod list;
mod memory;
mod pipe;
mod platform;
mod pointer;
mod program;
mod queue;
mod sampler;
mod semaphore;
mod svm;
mod transfer;
mod unified;
mod variable;

/// What nearly every file of entry points needs.
mod prelude {
    pub use std::sync::Arc;

    pub use weftcl_macros::entry_point;

    pub use super::enqueue::{Enqueue, check_context};
    pub use super::handle::{Handle, Object};
    pub use super::info::Reply;
    pub use super::list::{BytesThenSize, List, SizeThenBytes};
    pub use super::pointer::{In, Out, UserData};
    pub use weftcl_runtime::Result;
    pub use weftcl_runtime::sys::*;
    pub use weftcl_runtime::{
        Action, Command, Context, Device, Event, HeldMemory, Kernel, Memory, MemoryHolder, Program, Queue,
    };
    pub(crate) use weftcl_runtime::{bail, ensure, error};
}
