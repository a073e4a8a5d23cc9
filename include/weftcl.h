/* cl_khr_command_buffer 1.0 and its layered extensions, for use with any OpenCL headers:
 *
 *     weftcl_command_buffer_functions commands;
 *     if (weftcl_load_command_buffers(platform, &commands) == CL_SUCCESS)
 *         buffer = commands.create(1, &queue, NULL, &error);
 *
 * Made by scripts/header. SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef WEFTCL_H
#define WEFTCL_H

#include <CL/cl.h>

struct weftcl_command_buffer_functions;

/* Gives CL_INVALID_PLATFORM if the platform is not WeftCL. */
#define weftcl_load_command_buffers(platform, functions) weftcl_load(platform, functions, sizeof *(functions))

static inline cl_int weftcl_load(cl_platform_id platform, struct weftcl_command_buffer_functions *functions,
                                 size_t size) {
    union {
        void *address;
        cl_int (*call)(size_t, struct weftcl_command_buffer_functions *);
    } fill;
    fill.address = clGetExtensionFunctionAddressForPlatform(platform, "clGetCommandBufferFunctionsWEFT");
    return fill.address ? fill.call(size, functions) : CL_INVALID_PLATFORM;
}

#define WEFTCL_COMMAND_BUFFER_FLAGS 4755

#define WEFTCL_COMMAND_BUFFER_SIMULTANEOUS_USE 1

#define WEFTCL_COMMAND_BUFFER_MUTABLE 2

#define WEFTCL_COMMAND_BUFFER_STATE 4759

#define WEFTCL_COMMAND_BUFFER_STATE_RECORDING 0

#define WEFTCL_COMMAND_BUFFER_STATE_EXECUTABLE 1

#define WEFTCL_COMMAND_BUFFER_STATE_FINALIZED 2

#define WEFTCL_MUTABLE_DISPATCH_UPDATABLE_FIELDS 4785

#define WEFTCL_MUTABLE_DISPATCH_GLOBAL_OFFSET 1

#define WEFTCL_MUTABLE_DISPATCH_GLOBAL_SIZE 2

#define WEFTCL_MUTABLE_DISPATCH_LOCAL_SIZE 4

#define WEFTCL_MUTABLE_DISPATCH_ARGUMENTS 8

#define WEFTCL_MUTABLE_DISPATCH_EXEC_INFO 16

#define WEFTCL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG 0

typedef struct _cl_command_buffer_khr _cl_command_buffer_khr;

typedef struct _cl_mutable_command_khr _cl_mutable_command_khr;

typedef struct _cl_command_buffer_khr *weftcl_command_buffer;

typedef cl_uint weftcl_sync_point;

typedef struct _cl_mutable_command_khr *weftcl_mutable_command;

typedef struct weftcl_command_buffer_functions {
    // clCreateCommandBufferKHR
    weftcl_command_buffer (*create)(cl_uint queue_count, const cl_command_queue *queues, const cl_ulong *properties, cl_int *errcode_ret);
    // clRetainCommandBufferKHR
    cl_int (*retain)(weftcl_command_buffer buffer);
    // clReleaseCommandBufferKHR
    cl_int (*release)(weftcl_command_buffer buffer);
    // clFinalizeCommandBufferKHR
    cl_int (*finalize)(weftcl_command_buffer buffer);
    // clEnqueueCommandBufferKHR
    cl_int (*enqueue)(cl_uint queue_count, cl_command_queue *queues, weftcl_command_buffer buffer, cl_uint wait_count, const cl_event *wait_list, cl_event *event);
    // clGetCommandBufferInfoKHR
    cl_int (*get_info)(weftcl_command_buffer buffer, cl_uint name, size_t size, void *value, size_t *size_ret);
    // clCommandBarrierWithWaitListKHR
    cl_int (*barrier)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandCopyBufferKHR
    cl_int (*copy_buffer)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_mem source, cl_mem target, size_t source_offset, size_t target_offset, size_t size, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandCopyBufferRectKHR
    cl_int (*copy_buffer_rect)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_mem source, cl_mem target, const size_t *source_origin, const size_t *target_origin, const size_t *region, size_t source_row_pitch, size_t source_slice_pitch, size_t target_row_pitch, size_t target_slice_pitch, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandCopyBufferToImageKHR
    cl_int (*copy_buffer_to_image)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_mem source, cl_mem image, size_t offset, const size_t *origin, const size_t *region, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandCopyImageKHR
    cl_int (*copy_image)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_mem source, cl_mem target, const size_t *source_origin, const size_t *target_origin, const size_t *region, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandCopyImageToBufferKHR
    cl_int (*copy_image_to_buffer)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_mem image, cl_mem target, const size_t *origin, const size_t *region, size_t offset, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandFillBufferKHR
    cl_int (*fill_buffer)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_mem target, const void *pattern, size_t pattern_size, size_t offset, size_t size, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandFillImageKHR
    cl_int (*fill_image)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_mem image, const void *color, const size_t *origin, const size_t *region, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandSVMMemcpyKHR
    cl_int (*svm_memcpy)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, void *target, const void *source, size_t size, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandSVMMemFillKHR
    cl_int (*svm_mem_fill)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, void *target, const void *pattern, size_t pattern_size, size_t size, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clCommandNDRangeKernelKHR
    cl_int (*nd_range_kernel)(weftcl_command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global_size, const size_t *local_size, cl_uint wait_count, const weftcl_sync_point *wait_list, weftcl_sync_point *sync_point, weftcl_mutable_command *handle);
    // clUpdateMutableCommandsKHR
    cl_int (*update)(weftcl_command_buffer buffer, cl_uint count, const cl_uint *types, const void **configs);
    // clGetMutableCommandInfoKHR
    cl_int (*get_mutable_info)(weftcl_mutable_command command, cl_uint name, size_t size, void *value, size_t *size_ret);
    // clRemapCommandBufferKHR
    weftcl_command_buffer (*remap)(weftcl_command_buffer buffer, cl_bool automatic, cl_uint queue_count, const cl_command_queue *queues, cl_uint handle_count, const weftcl_mutable_command *handles, weftcl_mutable_command *handles_ret, cl_int *errcode_ret);
} weftcl_command_buffer_functions;

// cl_mutable_dispatch_arg_khr and cl_mutable_dispatch_exec_info_khr
typedef struct weftcl_dispatch_value {
    cl_uint index_or_name;
    size_t size;
    const void *value;
} weftcl_dispatch_value;

// cl_mutable_dispatch_config_khr
typedef struct weftcl_dispatch_config {
    weftcl_mutable_command command;
    cl_uint num_args;
    cl_uint num_svm_args;
    cl_uint num_exec_infos;
    cl_uint work_dim;
    const struct weftcl_dispatch_value *arg_list;
    const struct weftcl_dispatch_value *arg_svm_list;
    const struct weftcl_dispatch_value *exec_info_list;
    const size_t *global_work_offset;
    const size_t *global_work_size;
    const size_t *local_work_size;
} weftcl_dispatch_config;

#endif /* WEFTCL_H */
