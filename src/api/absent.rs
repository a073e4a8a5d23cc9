//! Features that the device does not have: callbacks for a program's release, and sharing with graphics APIs. Each call
//! gives the error that the specification names for that.

use super::prelude::*;

/// OpenCL 3.0 withdrew this call.
#[entry_point]
fn clSetProgramReleaseCallback(program: Handle<Program>, _callback: usize, _data: UserData) -> Result<()> {
    program.get().and(Err(error!(CL_INVALID_OPERATION, "a program's release has no callbacks")))
}

/// OpenCL 1.1 withdrew this call.
#[entry_point]
fn clSetCommandQueueProperty(
    queue: Handle<Queue>,
    _flags: cl_bitfield,
    _enable: cl_bool,
    _old: Out<cl_bitfield>,
) -> Result<()> {
    queue.get().and(Err(error!(CL_INVALID_OPERATION, "a queue's properties are fixed when it is created")))
}

/// Stands in for any call that returns a status. In the C calling convention it may ignore the arguments.
#[entry_point(unexported)]
fn refuse() -> cl_int {
    CL_INVALID_OPERATION
}

/// Stands in for calls that make an object. The name counts the arguments before `errcode_ret`.
macro_rules! refusing_creators {
    ($($name:ident($($ignored:tt)*);)*) => {$(
        #[entry_point(unexported)]
        fn $name($($ignored: usize,)* errcode: Out<cl_int>) -> usize {
            errcode.set(CL_INVALID_CONTEXT);
            0
        }
    )*};
}

refusing_creators! {
    refuse_2(_ _);
    refuse_3(_ _ _);
    refuse_4(_ _ _ _);
    refuse_5(_ _ _ _ _);
}
