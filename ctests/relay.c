/* A pipeline whose callbacks set user events, which docs/debugging.md takes from a hang to its bottleneck. It forgets
 * to set its first event, unless it is given --repaired. */
#include "common.h"
#include <unistd.h>

enum { ITEMS = 1024 };

/* Stands for work on the host between two stages. */
static void CL_CALLBACK inspect(cl_event event, cl_int status, void *next) {
    (void)event, (void)status;
    usleep(50000);
    CL(clSetUserEventStatus(next, CL_COMPLETE));
}

int main(int count, char **arguments) {
    open_device();
    cl_command_queue transfers = new_queue(0), compute = new_queue(0);
    cl_kernel twice = new_kernel("kernel void twice(global int *values) { values[get_global_id(0)] *= 2; }");
    cl_mem buffer = new_buffer(ITEMS * sizeof(cl_int), NULL);
    SET_ARG(twice, 0, buffer);

    cl_int values[ITEMS] = {21};
    size_t items = ITEMS;
    cl_event loaded = CREATE(clCreateUserEvent, context), inspected = CREATE(clCreateUserEvent, context), written;
    CL(clEnqueueWriteBuffer(transfers, buffer, CL_FALSE, 0, sizeof values, values, 1, &loaded, &written));
    CL(clSetEventCallback(written, CL_COMPLETE, inspect, inspected));
    CL(clFlush(transfers));
    CL(clEnqueueNDRangeKernel(compute, twice, 1, NULL, &items, NULL, 1, &inspected, NULL));
    if (count > 1 && !strcmp(arguments[1], "--repaired")) CL(clSetUserEventStatus(loaded, CL_COMPLETE));
    CL(clEnqueueReadBuffer(compute, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    printf("twice 21 is %d\n", values[0]);

    CL(clReleaseEvent(loaded));
    CL(clReleaseEvent(inspected));
    CL(clReleaseEvent(written));
    CL(clReleaseMemObject(buffer));
    CL(clReleaseKernel(twice));
    CL(clReleaseCommandQueue(transfers));
    CL(clReleaseCommandQueue(compute));
    CL(clReleaseContext(context));
}
