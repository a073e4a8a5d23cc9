//! OpenCL's objects, and the machinery that orders and runs commands. `docs/runtime.md` is the overview.

mod agenda;
mod allocation;
mod build;
mod callbacks;
mod chain;
mod chunks;
mod command;
mod command_buffer;
mod context;
mod device;
mod event;
mod failure;
mod faults;
mod followers;
mod geometry;
mod graph;
mod identity;
mod image;
mod job;
mod kernel;
mod memory;
mod observed;
pub mod observer;
mod operands;
mod order;
mod overlap;
mod plan;
mod portions;
mod program;
mod queue;
mod ready;
mod scheduler;
mod shared;
mod sync;
mod table;
#[cfg(test)]
mod tests;
mod transfer;
mod users;
mod waiting;
mod watcher;

pub use allocation::{ALIGNMENT, Allocation};
pub use callbacks::{Destructors, are_served as callbacks_are_served, with_destructors_inline};
pub use command::{Action, Command, Declaration, Mapping, Touch};
pub use command_buffer::{CommandBuffer, Dispatch, MutableCommand, Stage};
pub use context::Context;
pub use device::{Device, machine};
pub use event::Event;
pub use geometry::Geometry;
pub use identity::Identity;
pub use image::{FORMATS, Format, IMAGE_TYPES, ImageLayout, Sampler};
pub use kernel::{Arguments, Kernel, KernelCode, PointerRule, Value};
pub use memory::{Backing, Memory};
pub use operands::{Operand, Operands};
pub use order::Fence;
pub use program::{Origin, Program};
pub use queue::{Queue, Request};
pub use ready::Priority;
pub use shared::{SharedMemory, Unified};
pub use table::AllocationTable;
pub use transfer::{Place, Transfer};
pub use users::UnifiedUse;

use crate::os::PerProcess;

type Scheduler = scheduler::Scheduler<command::Task>;
type Editor<'a> = agenda::Editor<'a, command::Task>;

fn scheduler() -> &'static Scheduler {
    // A forked child numbers its nodes anew, so those of the parent count as ended.
    static SCHEDULER: PerProcess<Scheduler> =
        PerProcess::new(|| Scheduler::new(machine().threads, crate::os::fork_depth() << 52));
    SCHEDULER.get()
}
