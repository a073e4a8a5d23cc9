/* A kernel sums an array by enqueueing kernels. Each folds what is left into a 32nd and enqueues the next,
 * so the host makes one launch and waits once. */
#include "common.h"

enum { COUNT = 32 * 32 * 32 };

static const char *source =
    "void fold(global uint *values, uint count) {\n"
    "    queue_t queue = get_default_queue();\n"
    "    clk_event_t folded;\n"
    "    count /= 32;\n"
    "    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(count), 0, NULL, &folded, ^{\n"
    "        size_t i = get_global_id(0);\n"
    "        for (uint part = 1; part < 32; part++) values[i] += values[part * count + i];\n"
    "    });\n"
    "    if (count > 1)\n"
    "        enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), 1, &folded, NULL,\n"
    "                       ^{ fold(values, count); });\n"
    "    release_event(folded);\n"
    "}\n"
    "kernel void sum(global uint *values, uint count) { fold(values, count); }\n";

int main(void) {
    static cl_uint values[COUNT];
    cl_uint count = COUNT, expected = 0, sum;
    for (cl_uint i = 0; i < COUNT; i++) expected += values[i] = i % 7;

    open_device();
    cl_command_queue queue = new_queue(0), on_device = new_device_queue(0, 0);
    cl_kernel kernel = new_kernel(source);
    cl_mem buffer = new_buffer(sizeof values, values);
    SET_ARG(kernel, 0, buffer);
    SET_ARG(kernel, 1, count);

    /* The launch is complete only when all of its descendants are. */
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL));
    CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL));
    REQUIRE_EQUAL(sum, expected);
    printf("the sum of %u values is %u\n", count, sum);

    CL(clReleaseMemObject(buffer));
    CL(clReleaseKernel(kernel));
    CL(clReleaseCommandQueue(on_device));
    close_device(queue);
}
