/* A program with a mistake, which docs/debugging.md finds: its kernel forgets a barrier, unless it is given
 * --repaired. */
#include "common.h"

enum { ITEMS = 64 };

#define REVERSE(between)                          \
    "kernel void reverse(global int *values) {\n" \
    "    local int tile[64];\n"                   \
    "    int i = get_local_id(0);\n"              \
    "    tile[i] = values[i];\n" between          \
    "    values[i] = tile[63 - i];\n"             \
    "}"

int main(int count, char **arguments) {
    int repaired = count > 1 && !strcmp(arguments[1], "--repaired");
    open_device();
    cl_command_queue queue = new_queue(0);
    cl_kernel reverse = new_kernel(repaired ? REVERSE("    barrier(CLK_LOCAL_MEM_FENCE);\n") : REVERSE(""));
    cl_int values[ITEMS];
    for (int i = 0; i < ITEMS; i++) values[i] = i;
    cl_mem buffer = new_buffer(sizeof values, values);
    SET_ARG(reverse, 0, buffer);

    size_t items = ITEMS;
    CL(clEnqueueNDRangeKernel(queue, reverse, 1, NULL, &items, &items, 0, NULL, NULL));
    CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    printf("the first is now %d\n", values[0]);

    CL(clReleaseMemObject(buffer));
    CL(clReleaseKernel(reverse));
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
}
