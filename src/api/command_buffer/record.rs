//! Recording every kind of command but a launch.

use weftcl_runtime::{CommandBuffer, MutableCommand};

use super::shifted;
use crate::api::prelude::*;
use crate::api::transfer::{self, Rect, Triple};
use crate::api::{image_transfer, svm};

#[derive(PartialEq)]
enum CommandKind {
    Barrier,
    Transfer,
}

/// Where in a command buffer a command goes.
pub struct RecordPosition<'call> {
    pub buffer: Arc<CommandBuffer>,
    pub queue: usize,
    /// They are read last, so that a call in the old form is refused first.
    pub sync_points: List<'call, cl_uint>,
}

impl<'call> RecordPosition<'call> {
    pub fn new(
        buffer: Handle<CommandBuffer>,
        queue: Handle<Queue>,
        wait_list: List<'call, cl_uint>,
    ) -> Result<Self> {
        let buffer = buffer.get()?;
        let queue = if queue.is_null() {
            ensure!(
                buffer.queues.len() == 1,
                CL_INVALID_COMMAND_QUEUE,
                "the command buffer has several queues, and none is named"
            );
            0
        } else {
            let queue = queue.get()?;
            check_context(&queue, buffer.context())?;
            let index = buffer.queues.iter().position(|own| Arc::ptr_eq(own, &queue));
            index.ok_or_else(|| {
                error!(CL_INVALID_COMMAND_QUEUE, "the command buffer was not created with this queue")
            })?
        };
        wait_list.optional(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "the list of sync points").map(drop)?;
        Ok(RecordPosition { buffer, queue, sync_points: wait_list })
    }

    /// Gives the sync point.
    fn record(
        self,
        properties: In<u64>,
        mutable: Out<Handle<MutableCommand>>,
        kind: CommandKind,
        make: impl FnOnce(&mut MemoryHolder<'_>) -> Result<Action>,
    ) -> Result<cl_uint> {
        properties.properties(&[], CL_INVALID_VALUE)?;
        ensure!(mutable.is_null(), CL_INVALID_VALUE, "only a kernel command has a mutable handle");
        let command = MemoryHolder::command(self.buffer.context(), make)?;
        self.buffer.record(
            self.queue,
            command,
            &Vec::from_iter(self.sync_points.iter()),
            kind == CommandKind::Barrier,
        )
    }
}

/// Defines each function with the parameters that all share around its own, and again in the module
/// `without_properties` as it was up to version 0.9.4. `sized` is the address in a pointer that gets a size if a
/// caller confuses the two forms.
macro_rules! recorders {
    ($($name:ident($($parameter:ident: $type:ty),*) as $kind:ident $(, sized $sized:expr)? => $make:expr;)*) => {
        $(#[entry_point(unexported)]
        fn $name(
            buffer: Handle<CommandBuffer>, queue: Handle<Queue>, properties: In<u64>, $($parameter: $type,)*
            wait_list: List<cl_uint>, point: Out<cl_uint>, mutable: Out<Handle<MutableCommand>>,
        ) -> Result<()> {
            shifted::check_properties(buffer, properties, &[$($sized)?])?;
            if CommandKind::$kind == CommandKind::Barrier && properties.is_null() && wait_list.count() == 0 && point.is_null() {
                shifted::suspect_barrier(wait_list, mutable);
            }
            let position = RecordPosition::new(buffer, queue, wait_list)?;
            position.record(properties, mutable, CommandKind::$kind, $make).map(|new| point.set(new))
        })*

        pub mod without_properties {
            use super::*;

            $(#[entry_point(unexported)]
            fn $name(
                buffer: Handle<CommandBuffer>, queue: Handle<Queue>, $($parameter: $type,)*
                wait_list: List<cl_uint>, point: Out<cl_uint>, mutable: Out<Handle<MutableCommand>>,
            ) -> Result<()> {
                super::$name(buffer, queue, In::NULL, $($parameter,)* wait_list, point, mutable)
            })*
        }
    };
}

recorders! {
    clCommandBarrierWithWaitListKHR() as Barrier => |_| Ok(Action::Nothing);

    clCommandCopyBufferKHR(
        source: Handle<Memory>, target: Handle<Memory>, source_offset: usize, target_offset: usize,
        size: usize
    )
        as Transfer => |operands| transfer::copy(operands, (source, source_offset), (target, target_offset), size);

    clCommandCopyBufferRectKHR(
        source: Handle<Memory>, target: Handle<Memory>, source_origin: Triple,
        target_origin: Triple, region: Triple, source_row_pitch: usize, source_slice_pitch: usize,
        target_row_pitch: usize, target_slice_pitch: usize
    ) as Transfer => |operands| {
        let source = (source, Rect(source_origin, source_row_pitch, source_slice_pitch));
        let target = (target, Rect(target_origin, target_row_pitch, target_slice_pitch));
        transfer::copy_rect(operands, source, target, region)
    };

    clCommandCopyBufferToImageKHR(
        source: Handle<Memory>, image: Handle<Memory>, offset: usize, origin: Triple, region: Triple
    )
        as Transfer => |operands| image_transfer::copy_from_buffer(operands, (source, offset), (image, origin), region);

    clCommandCopyImageKHR(
        source: Handle<Memory>, target: Handle<Memory>, source_origin: Triple,
        target_origin: Triple, region: Triple
    )
        as Transfer => |operands| image_transfer::copy(operands, (source, source_origin), (target, target_origin), region);

    clCommandCopyImageToBufferKHR(
        image: Handle<Memory>, target: Handle<Memory>, origin: Triple, region: Triple, offset: usize
    )
        as Transfer => |operands| image_transfer::copy_to_buffer(operands, (image, origin), (target, offset), region);

    clCommandFillBufferKHR(
        target: Handle<Memory>, pattern: BytesThenSize, offset: usize, size: usize
    )
        as Transfer => |operands| transfer::fill(operands, target, pattern, offset, size);

    clCommandFillImageKHR(image: Handle<Memory>, color: In<u32>, origin: Triple, region: Triple)
        as Transfer => |operands| image_transfer::fill(operands, (image, origin), color, region);

    clCommandSVMMemcpyKHR(target: In<u8>, source: In<u8>, size: usize)
        as Transfer, sized source.address() => |operands| svm::copy(operands, target, source, size);

    clCommandSVMMemFillKHR(target: In<u8>, pattern: BytesThenSize, size: usize)
        as Transfer, sized pattern.start().address() => |operands| svm::fill(operands, target, pattern, size);
}
