/* Doubles an array in place. Without --repaired it forgets to map the array before it reads the result. */
#include "common.h"

int main(int count, char **arguments) {
    int is_repaired = count > 1 && !strcmp(arguments[1], "--repaired");
    static cl_int cells[4] = {21, 22, 23, 24};
    open_device();
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, sizeof cells, cells);
    cl_kernel twice = new_kernel("kernel void twice(global int *cells) { cells[get_global_id(0)] *= 2; }");
    SET_ARG(twice, 0, buffer);
    CL(clEnqueueNDRangeKernel(queue, twice, 1, NULL, &(size_t){4}, NULL, 0, NULL, NULL));
    CL(clFinish(queue));
    if (is_repaired) CREATE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ, 0, sizeof cells, 0, NULL, NULL);
    printf("twice 21 is %d\n", cells[0]);
    return cells[0] != 42;
}
