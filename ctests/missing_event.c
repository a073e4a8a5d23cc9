/* A program with a mistake, which docs/debugging.md finds: it forgets an event, unless it is given
 * --repaired. */
#include "common.h"

enum { ITEMS = 1024 };

int main(int count, char **arguments) {
    int repaired = count > 1 && !strcmp(arguments[1], "--repaired");
    open_device();
    cl_command_queue transfers = new_queue(0), compute = new_queue(0);
    cl_kernel twice = new_kernel("kernel void twice(global int *values) { values[get_global_id(0)] *= 2; }");
    cl_mem buffer = new_buffer(ITEMS * sizeof(cl_int), (cl_int[ITEMS]){0});
    SET_ARG(twice, 0, buffer);

    cl_int values[ITEMS] = {21};
    size_t items = ITEMS;
    cl_event written;
    CL(clEnqueueWriteBuffer(transfers, buffer, CL_FALSE, 0, sizeof values, values, 0, NULL, &written));
    CL(clEnqueueNDRangeKernel(compute, twice, 1, NULL, &items, NULL, repaired, repaired ? &written : NULL,
                              NULL));
    CL(clFinish(transfers));
    CL(clEnqueueReadBuffer(compute, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    printf("twice 21 is %d\n", values[0]);

    CL(clReleaseEvent(written));
    CL(clReleaseMemObject(buffer));
    CL(clReleaseKernel(twice));
    CL(clReleaseCommandQueue(transfers));
    CL(clReleaseCommandQueue(compute));
    CL(clReleaseContext(context));
}
