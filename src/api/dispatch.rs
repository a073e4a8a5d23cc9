//! The table through which the ICD loader calls the driver, and finding functions by name.

use std::ffi::c_void;

use weftcl_profile::profile;
use weftcl_runtime::sys::CL_ICD2_TAG_KHR;

use super::*;

/// A function's name and address.
pub type NamedFunction = (&'static str, *const c_void);

macro_rules! functions {
    ($($module:ident::$name:ident,)*) => { &[$((stringify!($name), $module::$name::entry as *const c_void)),*] };
}

pub(super) use functions;

#[repr(transparent)]
pub struct DispatchTable([*const c_void; CORE.len()]);

// SAFETY: the table never changes, and points only to functions.
unsafe impl Sync for DispatchTable {}

pub static TABLE: DispatchTable = {
    let mut table = [std::ptr::null(); CORE.len()];
    let mut index = 0;
    while index < CORE.len() {
        // No loader calls these two through the table. The tag there announces cl_khr_icd 2.0.
        let is_tagged = matches!(CORE[index].0.as_bytes(), b"clGetPlatformIDs" | b"clUnloadCompiler");
        table[index] = if is_tagged { std::ptr::without_provenance(CL_ICD2_TAG_KHR) } else { CORE[index].1 };
        index += 1;
    }
    DispatchTable(table)
};

pub fn find(name: &[u8]) -> Option<*const c_void> {
    let name = match name {
        b"clCreateCommandQueueWithPropertiesKHR"
        | b"clCreateProgramWithILKHR"
        | b"clGetKernelSuggestedLocalWorkSizeKHR"
        | b"clGetKernelSubGroupInfoKHR" => name.strip_suffix(b"KHR")?,
        _ => name,
    };
    let pointers = POINTERS.iter().filter(|(name, _)| {
        profile().offers(if name.ends_with("INTEL") {
            "cl_intel_unified_shared_memory"
        } else {
            "cl_ext_buffer_device_address"
        })
    });
    let command_buffers =
        command_buffer::entry_points().filter(|_| profile().offers("cl_khr_command_buffer"));
    let semaphores = SEMAPHORES.iter().filter(|_| profile().offers("cl_khr_semaphore"));
    let variables = VARIABLES.iter().filter(|_| profile().offers("cl_intel_global_variable_access"));
    let mut known =
        CORE.iter().chain(TOOLS).chain(pointers).chain(semaphores).chain(variables).chain(command_buffers);
    known.find(|(known, _)| known.as_bytes() == name && name.starts_with(b"cl")).map(|&(_, address)| address)
}

/// For the loader, and for the pytest plugin.
const TOOLS: &[NamedFunction] = functions![
    platform::clIcdGetPlatformIDsKHR,
    platform::clIcdGetFunctionAddressForPlatformKHR,
    platform::clIcdSetPlatformDispatchDataKHR,
    platform::clWaitForLaunchesWEFT,
];

/// cl_intel_unified_shared_memory and cl_ext_buffer_device_address.
const POINTERS: &[NamedFunction] = functions![
    unified::clHostMemAllocINTEL,
    unified::clDeviceMemAllocINTEL,
    unified::clSharedMemAllocINTEL,
    unified::clMemFreeINTEL,
    unified::clMemBlockingFreeINTEL,
    unified::clGetMemAllocInfoINTEL,
    unified::clEnqueueMemFillINTEL,
    unified::clEnqueueMemsetINTEL,
    unified::clEnqueueMemcpyINTEL,
    unified::clEnqueueMigrateMemINTEL,
    unified::clEnqueueMemAdviseINTEL,
    kernel::clSetKernelArgMemPointerINTEL,
    kernel::clSetKernelArgDevicePointerEXT,
];

const SEMAPHORES: &[NamedFunction] = functions![
    semaphore::clCreateSemaphoreWithPropertiesKHR,
    semaphore::clEnqueueWaitSemaphoresKHR,
    semaphore::clEnqueueSignalSemaphoresKHR,
    semaphore::clGetSemaphoreInfoKHR,
    semaphore::clGetSemaphoreHandleForTypeKHR,
    semaphore::clRetainSemaphoreKHR,
    semaphore::clReleaseSemaphoreKHR,
];

const VARIABLES: &[NamedFunction] =
    functions![variable::clEnqueueReadGlobalVariableINTEL, variable::clEnqueueWriteGlobalVariableINTEL,];

/// In the order of `cl_icd_dispatch`.
#[rustfmt::skip]
const CORE: &[NamedFunction] = functions![
    platform::clGetPlatformIDs,
    platform::clGetPlatformInfo,
    device::clGetDeviceIDs,
    device_info::clGetDeviceInfo,
    context::clCreateContext,
    context::clCreateContextFromType,
    context::clRetainContext,
    context::clReleaseContext,
    context::clGetContextInfo,
    queue::clCreateCommandQueue,
    queue::clRetainCommandQueue,
    queue::clReleaseCommandQueue,
    queue::clGetCommandQueueInfo,
    absent::clSetCommandQueueProperty,
    buffer::clCreateBuffer,
    image::clCreateImage2D,
    image::clCreateImage3D,
    memory::clRetainMemObject,
    memory::clReleaseMemObject,
    image::clGetSupportedImageFormats,
    memory::clGetMemObjectInfo,
    image::clGetImageInfo,
    sampler::clCreateSampler,
    sampler::clRetainSampler,
    sampler::clReleaseSampler,
    sampler::clGetSamplerInfo,
    program::clCreateProgramWithSource,
    program::clCreateProgramWithBinary,
    program::clRetainProgram,
    program::clReleaseProgram,
    program::clBuildProgram,
    platform::clUnloadCompiler,
    program::clGetProgramInfo,
    program::clGetProgramBuildInfo,
    kernel::clCreateKernel,
    kernel::clCreateKernelsInProgram,
    kernel::clRetainKernel,
    kernel::clReleaseKernel,
    kernel::clSetKernelArg,
    kernel_info::clGetKernelInfo,
    kernel_info::clGetKernelWorkGroupInfo,
    event::clWaitForEvents,
    event::clGetEventInfo,
    event::clRetainEvent,
    event::clReleaseEvent,
    event::clGetEventProfilingInfo,
    queue::clFlush,
    queue::clFinish,
    buffer::clEnqueueReadBuffer,
    buffer::clEnqueueWriteBuffer,
    buffer::clEnqueueCopyBuffer,
    image_transfer::clEnqueueReadImage,
    image_transfer::clEnqueueWriteImage,
    image_transfer::clEnqueueCopyImage,
    image_transfer::clEnqueueCopyImageToBuffer,
    image_transfer::clEnqueueCopyBufferToImage,
    buffer::clEnqueueMapBuffer,
    image_transfer::clEnqueueMapImage,
    memory::clEnqueueUnmapMemObject,
    launch::clEnqueueNDRangeKernel,
    launch::clEnqueueTask,
    launch::clEnqueueNativeKernel,
    event::clEnqueueMarker,
    event::clEnqueueWaitForEvents,
    event::clEnqueueBarrier,
    platform::clGetExtensionFunctionAddress,
    absent::refuse_3, // clCreateFromGLBuffer
    absent::refuse_5, // clCreateFromGLTexture2D
    absent::refuse_5, // clCreateFromGLTexture3D
    absent::refuse_3, // clCreateFromGLRenderbuffer
    absent::refuse, // clGetGLObjectInfo
    absent::refuse, // clGetGLTextureInfo
    absent::refuse, // clEnqueueAcquireGLObjects
    absent::refuse, // clEnqueueReleaseGLObjects
    absent::refuse, // clGetGLContextInfoKHR
    absent::refuse, // clGetDeviceIDsFromD3D10KHR
    absent::refuse_3, // clCreateFromD3D10BufferKHR
    absent::refuse_4, // clCreateFromD3D10Texture2DKHR
    absent::refuse_4, // clCreateFromD3D10Texture3DKHR
    absent::refuse, // clEnqueueAcquireD3D10ObjectsKHR
    absent::refuse, // clEnqueueReleaseD3D10ObjectsKHR
    event::clSetEventCallback,
    buffer::clCreateSubBuffer,
    memory::clSetMemObjectDestructorCallback,
    event::clCreateUserEvent,
    event::clSetUserEventStatus,
    buffer::clEnqueueReadBufferRect,
    buffer::clEnqueueWriteBufferRect,
    buffer::clEnqueueCopyBufferRect,
    absent::refuse, // clCreateSubDevicesEXT
    absent::refuse, // clRetainDeviceEXT
    absent::refuse, // clReleaseDeviceEXT
    absent::refuse_2, // clCreateEventFromGLsyncKHR
    device::clCreateSubDevices,
    device::clRetainDevice,
    device::clReleaseDevice,
    image::clCreateImage,
    program::clCreateProgramWithBuiltInKernels,
    program::clCompileProgram,
    program::clLinkProgram,
    platform::clUnloadPlatformCompiler,
    kernel_info::clGetKernelArgInfo,
    buffer::clEnqueueFillBuffer,
    image_transfer::clEnqueueFillImage,
    memory::clEnqueueMigrateMemObjects,
    event::clEnqueueMarkerWithWaitList,
    event::clEnqueueBarrierWithWaitList,
    platform::clGetExtensionFunctionAddressForPlatform,
    absent::refuse_5, // clCreateFromGLTexture
    absent::refuse, // clGetDeviceIDsFromD3D11KHR
    absent::refuse_3, // clCreateFromD3D11BufferKHR
    absent::refuse_4, // clCreateFromD3D11Texture2DKHR
    absent::refuse_4, // clCreateFromD3D11Texture3DKHR
    absent::refuse_5, // clCreateFromDX9MediaSurfaceKHR
    absent::refuse, // clEnqueueAcquireD3D11ObjectsKHR
    absent::refuse, // clEnqueueReleaseD3D11ObjectsKHR
    absent::refuse, // clGetDeviceIDsFromDX9MediaAdapterKHR
    absent::refuse, // clEnqueueAcquireDX9MediaSurfacesKHR
    absent::refuse, // clEnqueueReleaseDX9MediaSurfacesKHR
    absent::refuse_5, // clCreateFromEGLImageKHR
    absent::refuse, // clEnqueueAcquireEGLObjectsKHR
    absent::refuse, // clEnqueueReleaseEGLObjectsKHR
    absent::refuse_3, // clCreateEventFromEGLSyncKHR
    queue::clCreateCommandQueueWithProperties,
    pipe::clCreatePipe,
    pipe::clGetPipeInfo,
    svm::clSVMAlloc,
    svm::clSVMFree,
    svm::clEnqueueSVMFree,
    svm::clEnqueueSVMMemcpy,
    svm::clEnqueueSVMMemFill,
    svm::clEnqueueSVMMap,
    svm::clEnqueueSVMUnmap,
    sampler::clCreateSamplerWithProperties,
    kernel::clSetKernelArgSVMPointer,
    kernel::clSetKernelExecInfo,
    kernel_info::clGetKernelSubGroupInfo, // cl_khr_subgroups
    kernel::clCloneKernel,
    program::clCreateProgramWithIL,
    svm::clEnqueueSVMMigrateMem,
    device::clGetDeviceAndHostTimer,
    device::clGetHostTimer,
    kernel_info::clGetKernelSubGroupInfo,
    queue::clSetDefaultDeviceCommandQueue,
    absent::clSetProgramReleaseCallback,
    program::clSetProgramSpecializationConstant,
    buffer::clCreateBufferWithProperties,
    image::clCreateImageWithProperties,
    context::clSetContextDestructorCallback,
    launch::clGetKernelSuggestedLocalWorkSize,
];
