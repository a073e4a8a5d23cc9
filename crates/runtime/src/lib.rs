//! OpenCL's objects, and the machinery that orders and runs commands. `docs/runtime.md` is the overview.

mod allocation;
mod build;
mod built;
mod callbacks;
mod command;
mod command_buffer;
mod context;
mod custody;
mod device;
mod device_queue;
mod error;
mod event;
mod failure;
mod family;
mod faults;
mod fusion;
mod geometry;
mod host_copy;
mod identity;
mod image;
mod kernel;
mod limits;
mod memory;
mod observed;
pub mod observer;
mod operands;
mod overlap;
mod pipe;
mod plan;
mod portability;
mod program;
mod queue;
mod semaphore;
mod shared;
pub mod sys;
mod system_memory;
mod table;
mod transfer;
mod users;
mod waiting;
mod watcher;

use weftcl_host::os::PerProcess;
pub use weftcl_scheduler::{Priority, QueueFence};

pub use allocation::{ALIGNMENT, Allocation};
pub use callbacks::{Destructors, are_served as callbacks_are_served, with_destructors_inline};
pub use command::{Action, Command, Declaration, DeclaredAccess, Mapping};
pub use command_buffer::{CommandBuffer, Dispatch, MutableCommand, RecordingState};
pub use context::Context;
pub use custody::{Custodian, UNDEFINED_BYTES};
pub use device::{Device, machine};
pub use device_queue::QueueRegistry;
pub use error::{Error, Result};
pub use event::Event;
pub use geometry::Geometry;
pub use identity::Identity;
pub use image::{FORMATS, IMAGE_TYPES, ImageFormat, ImageLayout, SamplerObject};
pub use kernel::{ArgumentValue, Arguments, Kernel, KernelCode, PointerRule};
pub use memory::{Backing, Memory, OpenMap};
pub use operands::{HeldMemory, HeldVariable, MemoryHolder};
pub use pipe::PipeShape;
pub use program::{Program, ProgramSource};
pub use queue::{EnqueueRequest, Queue};
pub use semaphore::Semaphore;
pub use shared::{SharedMemory, Unified};
pub use table::AllocationTable;
pub use transfer::{BoxOrigin, Transfer};
pub use users::UnifiedUse;

type TaskScheduler = weftcl_scheduler::Scheduler<command::Task>;
type GraphEditor<'a> = weftcl_scheduler::Editor<'a, command::Task>;

fn scheduler() -> &'static TaskScheduler {
    // A forked child numbers its nodes anew, so those of the parent count as ended.
    static SCHEDULER: PerProcess<TaskScheduler> =
        PerProcess::new(|| TaskScheduler::new(machine().threads, weftcl_host::os::fork_depth() << 52));
    SCHEDULER.get()
}

const _: () =
    assert!(weftcl_plan::MAX_GROUP_SIZE <= weftcl_spirv::MAX_SUB_GROUPS * weftcl_ir::SUB_GROUP_SIZES[0]);
