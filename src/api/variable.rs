//! The host's access to program-scope variables (cl_intel_global_variable_access), which SYCL's `device_global` needs.

use super::prelude::*;
use super::transfer::Area;

/// The arguments that name some bytes of a variable.
struct VariablePart {
    program: Handle<Program>,
    name: In<u8>,
    offset: usize,
    size: usize,
}

impl VariablePart {
    /// `access` is `CL_MAP_READ` or `CL_MAP_WRITE`.
    fn area(&self, operands: &mut MemoryHolder<'_>, device: &Device, access: cl_map_flags) -> Result<Area> {
        let name = self.name.text().ok_or_else(|| error!(CL_INVALID_VALUE, "the name is null"))?;
        let variable =
            operands.admit_variable(&*self.program.get()?, device, &String::from_utf8_lossy(name), access)?;
        Area::of_variable(&variable, self.offset, self.size)
    }
}

#[entry_point(unexported)]
fn clEnqueueReadGlobalVariableINTEL(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: In<u8>,
    blocking: cl_bool,
    size: usize,
    offset: usize,
    target: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let (device, part) = (queue.get()?.device.clone(), VariablePart { program, name, offset, size });
    Enqueue::new(queue, wait_list, event)?.blocking(blocking).run(
        CL_COMMAND_READ_GLOBAL_VARIABLE_INTEL,
        |operands| {
            part.area(operands, &device, CL_MAP_READ)?
                .command_to(Area::linear_at_pointer(operands, target, size)?)
        },
    )
}

#[entry_point(unexported)]
fn clEnqueueWriteGlobalVariableINTEL(
    queue: Handle<Queue>,
    program: Handle<Program>,
    name: In<u8>,
    blocking: cl_bool,
    size: usize,
    offset: usize,
    source: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let (device, part) = (queue.get()?.device.clone(), VariablePart { program, name, offset, size });
    Enqueue::new(queue, wait_list, event)?.blocking(blocking).run(
        CL_COMMAND_WRITE_GLOBAL_VARIABLE_INTEL,
        |operands| {
            Area::linear_at_pointer(operands, source, size)?.command_to(part.area(
                operands,
                &device,
                CL_MAP_WRITE,
            )?)
        },
    )
}
