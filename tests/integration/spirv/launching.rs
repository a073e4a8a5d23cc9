//! What only a module, and no source, can ask of a launch.

use opencl3::error_codes::CL_INVALID_WORK_GROUP_SIZE;
use opencl3::kernel::{ExecuteKernel, Kernel};

use super::Assembly;
use crate::support::api::Cl;

#[test]
fn a_required_count_of_sub_groups_is_enforced() {
    let annotations = "OpExecutionMode %k SubgroupsPerWorkgroup 3";
    let module = Assembly { annotations, declarations: "", body: "OpStore %out %n" }.assemble();
    let cl = Cl::open();
    let (kernel, cell) = (Kernel::create(&cl.build_il(&module).unwrap(), "k").unwrap(), cl.buffer(&[0]));
    let launch = |items| {
        let mut call = ExecuteKernel::new(&kernel);
        call.set_global_work_size(items).set_local_work_size(items);
        // SAFETY: the kernel takes a buffer and an int.
        unsafe { call.set_arg(&cell).set_arg(&7).enqueue_nd_range(&cl.queue) }
            .map(drop)
            .map_err(|error| error.0)
    };
    assert_eq!([32, 49].map(launch), [Err(CL_INVALID_WORK_GROUP_SIZE); 2]);
    assert_eq!(launch(33), Ok(()));
    assert_eq!(cl.read(&cell, 1), [7]);
}
