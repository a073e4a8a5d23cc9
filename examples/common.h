/* Error checks and set-up for the examples and the C tests. */
#ifndef COMMON_H
#define COMMON_H

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

#define REQUIRE_EQUAL(actual, expected) require_equal(actual, expected, #actual, __FILE__, __LINE__)

/* For a call that returns a status. */
#define CL(call) REQUIRE_EQUAL(call, CL_SUCCESS)

/* Calls a function that returns an object, adding its last argument, the error code. */
#define CREATE(function, ...)                                             \
    ({                                                                    \
        cl_int error_;                                                    \
        __auto_type object_ = function(__VA_ARGS__, &error_);             \
        require_equal(error_, CL_SUCCESS, #function, __FILE__, __LINE__); \
        object_;                                                          \
    })

#define SET_ARG(kernel, index, value) CL(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static inline void require_equal(long long actual, long long expected, const char *what, const char *file,
                                 int line) {
    if (actual == expected) return;
    fprintf(stderr, "%s:%d: %s gave %lld, not %lld\n", file, line, what, actual, expected);
    exit(1);
}

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;

static inline void open_device(void) {
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
}

static inline void close_device(cl_command_queue queue) {
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
}

static inline void release_buffers(int count, const cl_mem *buffers) {
    for (int i = 0; i < count; i++) CL(clReleaseMemObject(buffers[i]));
}

static inline cl_command_queue new_queue(cl_command_queue_properties flags) {
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
    return CREATE(clCreateCommandQueueWithProperties, context, device, properties);
}

/* The queue that `get_default_queue` gives to kernels. A size of 0 is the device's preferred one. */
static inline cl_command_queue new_device_queue(cl_command_queue_properties flags, cl_uint size) {
    flags |= CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, size ? CL_QUEUE_SIZE : 0, size, 0};
    return CREATE(clCreateCommandQueueWithProperties, context, device, properties);
}

/* `contents` may be NULL. */
static inline cl_mem new_buffer(size_t size, void *contents) {
    return CREATE(clCreateBuffer, context, contents ? CL_MEM_COPY_HOST_PTR : 0, size, contents);
}

/* Builds a source that holds one kernel. */
static inline cl_kernel new_kernel_with(const char *options, const char *source) {
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    if (clBuildProgram(program, 0, NULL, options, NULL, NULL) != CL_SUCCESS) {
        char log[16384] = "";
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fprintf(stderr, "the build failed:\n%s\n", log);
        exit(1);
    }
    cl_kernel kernel;
    CL(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    CL(clReleaseProgram(program));
    return kernel;
}

static inline cl_kernel new_kernel(const char *source) { return new_kernel_with("-cl-std=CL3.0", source); }

static inline cl_ulong time_of(cl_event event, cl_profiling_info moment) {
    cl_ulong nanoseconds;
    CL(clGetEventProfilingInfo(event, moment, sizeof nanoseconds, &nanoseconds, NULL));
    return nanoseconds;
}

static inline double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

#endif
