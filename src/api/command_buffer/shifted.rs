//! Notices a program that calls the current functions in their form of before version 0.9.5.
//!
//! Its recording calls lack `properties`, so all later arguments arrive one place early, and the last is
//! whatever lies on the stack. These checks come before anything is read through one of them.

use std::sync::Once;

use weftcl_host::config::settings;
use weftcl_host::{config, os};
use weftcl_runtime::{CommandBuffer, MutableCommand};

use crate::api::handle::is_handle;
use crate::api::prelude::*;

const ADVICE: &str = "if the program was built with OpenCL headers from before May 2024, \
    run it with WEFTCL_COMMAND_BUFFER_ABI=0.9.4";

fn advise() {
    static ONCE: Once = Once::new();
    if !settings().old_command_buffers() {
        ONCE.call_once(|| {
            config::warn(format_args!("a command-buffer call has misplaced arguments; {ADVICE}"))
        });
    }
}

fn refuse<T>(symptom: &str) -> Result<T> {
    advise();
    bail!(CL_INVALID_VALUE, "{symptom}, as in the old form of this call")
}

/// In the old form, the place of `properties` has a memory object, a count or an SVM command's target, and
/// the places of the `sized` pointers have sizes.
pub fn check_properties(buffer: Handle<CommandBuffer>, properties: In<u64>, sized: &[usize]) -> Result<()> {
    if properties.is_null() {
        return Ok(());
    }
    let address = properties.address();
    if is_handle(address) || !os::is_mapped(address) {
        return refuse("properties is a handle or a count");
    }
    let is_in_svm =
        || buffer.get().is_ok_and(|buffer| buffer.context().allocations.shared_at(address).is_some());
    if sized.iter().any(|&address| is_in_svm() || !(address == 0 || os::is_mapped(address))) {
        return refuse("properties is the command's target");
    }
    Ok(())
}

/// An old barrier without sync points looks like a current one with a mistake, and gets that mistake's error.
/// If it shows none, it means the same in both forms.
pub fn suspect_barrier(wait_list: List<cl_uint>, mutable: Out<Handle<MutableCommand>>) {
    if !wait_list.is_null() || !mutable.is_null() {
        advise();
    }
}

/// The old `clUpdateMutableCommandsKHR` has a pointer in the place of the count, and nothing after it.
pub fn checked_count(register: usize) -> Result<cl_uint> {
    // Systems map nothing this low, so a usual count costs no system call.
    if register >= 4096 && os::is_mapped(register) {
        return refuse("num_configs is a pointer");
    }
    Ok(register as cl_uint)
}
