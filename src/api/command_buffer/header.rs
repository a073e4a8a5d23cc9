//! What `include/weftcl.h` declares. `scripts/header` runs cbindgen on this file.

#![allow(non_camel_case_types, dead_code)]

use weftcl_runtime::sys::*;

pub const WEFTCL_COMMAND_BUFFER_FLAGS: u32 = 0x1293;
pub const WEFTCL_COMMAND_BUFFER_SIMULTANEOUS_USE: u32 = 1;
pub const WEFTCL_COMMAND_BUFFER_MUTABLE: u32 = 2;
pub const WEFTCL_COMMAND_BUFFER_STATE: u32 = 0x1297;
pub const WEFTCL_COMMAND_BUFFER_STATE_RECORDING: u32 = 0;
pub const WEFTCL_COMMAND_BUFFER_STATE_EXECUTABLE: u32 = 1;
pub const WEFTCL_COMMAND_BUFFER_STATE_FINALIZED: u32 = 2;
pub const WEFTCL_MUTABLE_DISPATCH_UPDATABLE_FIELDS: u32 = 0x12B1;
pub const WEFTCL_MUTABLE_DISPATCH_GLOBAL_OFFSET: u32 = 1;
pub const WEFTCL_MUTABLE_DISPATCH_GLOBAL_SIZE: u32 = 2;
pub const WEFTCL_MUTABLE_DISPATCH_LOCAL_SIZE: u32 = 4;
pub const WEFTCL_MUTABLE_DISPATCH_ARGUMENTS: u32 = 8;
pub const WEFTCL_MUTABLE_DISPATCH_EXEC_INFO: u32 = 16;
pub const WEFTCL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG: u32 = 0;

pub struct _cl_command_buffer_khr;
pub struct _cl_mutable_command_khr;
pub type weftcl_command_buffer = *mut _cl_command_buffer_khr;
pub type weftcl_mutable_command = *mut _cl_mutable_command_khr;
pub type weftcl_sync_point = cl_uint;

/// cl_mutable_dispatch_arg_khr and cl_mutable_dispatch_exec_info_khr
#[repr(C)]
pub struct weftcl_dispatch_value {
    pub index_or_name: cl_uint,
    pub size: usize,
    pub value: *const c_void,
}

/// cl_mutable_dispatch_config_khr
#[repr(C)]
pub struct weftcl_dispatch_config {
    pub command: weftcl_mutable_command,
    pub num_args: cl_uint,
    pub num_svm_args: cl_uint,
    pub num_exec_infos: cl_uint,
    pub work_dim: cl_uint,
    pub arg_list: *const weftcl_dispatch_value,
    pub arg_svm_list: *const weftcl_dispatch_value,
    pub exec_info_list: *const weftcl_dispatch_value,
    pub global_work_offset: *const usize,
    pub global_work_size: *const usize,
    pub local_work_size: *const usize,
}

#[repr(C)]
pub struct weftcl_command_buffer_functions {
    /// clCreateCommandBufferKHR
    pub create: extern "C" fn(
        queue_count: cl_uint,
        queues: *const cl_command_queue,
        properties: *const cl_ulong,
        errcode_ret: *mut cl_int,
    ) -> weftcl_command_buffer,
    /// clRetainCommandBufferKHR
    pub retain: extern "C" fn(buffer: weftcl_command_buffer) -> cl_int,
    /// clReleaseCommandBufferKHR
    pub release: extern "C" fn(buffer: weftcl_command_buffer) -> cl_int,
    /// clFinalizeCommandBufferKHR
    pub finalize: extern "C" fn(buffer: weftcl_command_buffer) -> cl_int,
    /// clEnqueueCommandBufferKHR
    pub enqueue: extern "C" fn(
        queue_count: cl_uint,
        queues: *mut cl_command_queue,
        buffer: weftcl_command_buffer,
        wait_count: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> cl_int,
    /// clGetCommandBufferInfoKHR
    pub get_info: extern "C" fn(
        buffer: weftcl_command_buffer,
        name: cl_uint,
        size: usize,
        value: *mut c_void,
        size_ret: *mut usize,
    ) -> cl_int,
    /// clCommandBarrierWithWaitListKHR
    pub barrier: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandCopyBufferKHR
    pub copy_buffer: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        source: cl_mem,
        target: cl_mem,
        source_offset: usize,
        target_offset: usize,
        size: usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandCopyBufferRectKHR
    pub copy_buffer_rect: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        source: cl_mem,
        target: cl_mem,
        source_origin: *const usize,
        target_origin: *const usize,
        region: *const usize,
        source_row_pitch: usize,
        source_slice_pitch: usize,
        target_row_pitch: usize,
        target_slice_pitch: usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandCopyBufferToImageKHR
    pub copy_buffer_to_image: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        source: cl_mem,
        image: cl_mem,
        offset: usize,
        origin: *const usize,
        region: *const usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandCopyImageKHR
    pub copy_image: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        source: cl_mem,
        target: cl_mem,
        source_origin: *const usize,
        target_origin: *const usize,
        region: *const usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandCopyImageToBufferKHR
    pub copy_image_to_buffer: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        image: cl_mem,
        target: cl_mem,
        origin: *const usize,
        region: *const usize,
        offset: usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandFillBufferKHR
    pub fill_buffer: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        target: cl_mem,
        pattern: *const c_void,
        pattern_size: usize,
        offset: usize,
        size: usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandFillImageKHR
    pub fill_image: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        image: cl_mem,
        color: *const c_void,
        origin: *const usize,
        region: *const usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandSVMMemcpyKHR
    pub svm_memcpy: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        target: *mut c_void,
        source: *const c_void,
        size: usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandSVMMemFillKHR
    pub svm_mem_fill: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        target: *mut c_void,
        pattern: *const c_void,
        pattern_size: usize,
        size: usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clCommandNDRangeKernelKHR
    pub nd_range_kernel: extern "C" fn(
        buffer: weftcl_command_buffer,
        queue: cl_command_queue,
        properties: *const cl_ulong,
        kernel: cl_kernel,
        dimensions: cl_uint,
        offset: *const usize,
        global_size: *const usize,
        local_size: *const usize,
        wait_count: cl_uint,
        wait_list: *const weftcl_sync_point,
        sync_point: *mut weftcl_sync_point,
        handle: *mut weftcl_mutable_command,
    ) -> cl_int,
    /// clUpdateMutableCommandsKHR
    pub update: extern "C" fn(
        buffer: weftcl_command_buffer,
        count: cl_uint,
        types: *const cl_uint,
        configs: *mut *const c_void,
    ) -> cl_int,
    /// clGetMutableCommandInfoKHR
    pub get_mutable_info: extern "C" fn(
        command: weftcl_mutable_command,
        name: cl_uint,
        size: usize,
        value: *mut c_void,
        size_ret: *mut usize,
    ) -> cl_int,
    /// clRemapCommandBufferKHR
    pub remap: extern "C" fn(
        buffer: weftcl_command_buffer,
        automatic: cl_bool,
        queue_count: cl_uint,
        queues: *const cl_command_queue,
        handle_count: cl_uint,
        handles: *const weftcl_mutable_command,
        handles_ret: *mut weftcl_mutable_command,
        errcode_ret: *mut cl_int,
    ) -> weftcl_command_buffer,
}
