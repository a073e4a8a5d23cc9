/* Writes, computes and reads back four chunks: one after another, then on four queues, issued depth
 * first and breadth first. No queue holds up another, so the order of issue does not matter. */
#include "common.h"

enum { CHUNKS = 4, CHUNK = 1 << 20, BYTES = CHUNK * sizeof(cl_uint) };
enum { WRITE, COMPUTE, READ, STAGES };

static cl_uint data[CHUNKS][CHUNK];
static cl_command_queue queues[CHUNKS];
static cl_mem buffers[CHUNKS];
static cl_kernel kernel;

static void issue(cl_command_queue queue, int chunk, int stage) {
    size_t items = CHUNK;
    if (stage == WRITE) {
        CL(clEnqueueWriteBuffer(queue, buffers[chunk], CL_FALSE, 0, BYTES, data[chunk], 0, NULL, NULL));
    } else if (stage == COMPUTE) {
        SET_ARG(kernel, 0, buffers[chunk]);
        CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    } else {
        CL(clEnqueueReadBuffer(queue, buffers[chunk], CL_FALSE, 0, BYTES, data[chunk], 0, NULL, NULL));
    }
}

static void serial(void) {
    for (int chunk = 0; chunk < CHUNKS; chunk++)
        for (int stage = 0; stage < STAGES; stage++) issue(queues[0], chunk, stage);
}

static void depth_first(void) {
    for (int chunk = 0; chunk < CHUNKS; chunk++)
        for (int stage = 0; stage < STAGES; stage++) issue(queues[chunk], chunk, stage);
}

static void breadth_first(void) {
    for (int stage = 0; stage < STAGES; stage++)
        for (int chunk = 0; chunk < CHUNKS; chunk++) issue(queues[chunk], chunk, stage);
}

/* Checks one pass, and gives its time. */
static double run(void (*pass)(void)) {
    for (cl_uint chunk = 0; chunk < CHUNKS; chunk++)
        for (cl_uint i = 0; i < CHUNK; i++) data[chunk][i] = chunk + i;

    double start = milliseconds();
    pass();
    for (int chunk = 0; chunk < CHUNKS; chunk++) CL(clFinish(queues[chunk]));
    double elapsed = milliseconds() - start;

    for (cl_uint chunk = 0; chunk < CHUNKS; chunk++)
        for (cl_uint i = 0; i < CHUNK; i++) REQUIRE_EQUAL(data[chunk][i], (chunk + i) * (chunk + i) + 1);
    return elapsed;
}

int main(void) {
    open_device();
    kernel = new_kernel("kernel void square(global uint *v) {"
                        "    size_t i = get_global_id(0);"
                        "    v[i] = v[i] * v[i] + 1;"
                        "}");
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        queues[chunk] = new_queue(0);
        buffers[chunk] = new_buffer(BYTES, NULL);
    }
    run(serial); /* The first pass touches the buffers' pages. */
    printf("serial         %6.2f ms\n", run(serial));
    printf("depth first    %6.2f ms\n", run(depth_first));
    printf("breadth first  %6.2f ms\n", run(breadth_first));

    release_buffers(CHUNKS, buffers);
    CL(clReleaseKernel(kernel));
    for (int chunk = 1; chunk < CHUNKS; chunk++) CL(clReleaseCommandQueue(queues[chunk]));
    close_device(queues[0]);
}
