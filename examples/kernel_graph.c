/* The kernel graph A, B -> C and C, D -> E on an out-of-order queue, with its profiled timeline. */
#include "common.h"

enum { A, B, C, D, E, KERNELS };
enum { COUNT = 1 << 16, ROUNDS = 200, COLUMNS = 60 };

static const char *source = "kernel void stir(global const uint *a, global const uint *b, global uint *out,"
                            "                 uint seed, int rounds) {"
                            "    size_t i = get_global_id(0);"
                            "    uint x = a[i] + 3 * b[i] + seed;"
                            "    while (rounds--) x = (x ^ x >> 7) * 1664525u + seed;"
                            "    out[i] = x;"
                            "}";

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem outputs[KERNELS];
static cl_event events[KERNELS];

static cl_uint stir(cl_uint a, cl_uint b, cl_uint seed) {
    cl_uint x = a + 3 * b + seed;
    for (int round = 0; round < ROUNDS; round++) x = (x ^ x >> 7) * 1664525u + seed;
    return x;
}

static void launch(cl_uint node, cl_mem a, cl_mem b, cl_uint wait_count, const cl_event *wait_list) {
    size_t items = COUNT;
    cl_int rounds = ROUNDS;
    outputs[node] = new_buffer(COUNT * sizeof(cl_uint), NULL);
    SET_ARG(kernel, 0, a);
    SET_ARG(kernel, 1, b);
    SET_ARG(kernel, 2, outputs[node]);
    SET_ARG(kernel, 3, node);
    SET_ARG(kernel, 4, rounds);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, wait_count, wait_list, &events[node]));
}

static void join(cl_uint node, int first, int second) {
    launch(node, outputs[first], outputs[second], 2, (cl_event[]){events[first], events[second]});
}

static void require_order(int earlier, int later) {
    REQUIRE(time_of(events[earlier], CL_PROFILING_COMMAND_END) <=
            time_of(events[later], CL_PROFILING_COMMAND_START));
}

static void print_timeline(void) {
    cl_ulong origin = time_of(events[A], CL_PROFILING_COMMAND_QUEUED);
    cl_ulong span = time_of(events[E], CL_PROFILING_COMMAND_END) - origin;
    printf("   %-*s  start    end (ms)\n", COLUMNS, ". waiting   # running");
    for (int node = A; node < KERNELS; node++) {
        cl_ulong queued = time_of(events[node], CL_PROFILING_COMMAND_QUEUED) - origin;
        cl_ulong start = time_of(events[node], CL_PROFILING_COMMAND_START) - origin;
        cl_ulong end = time_of(events[node], CL_PROFILING_COMMAND_END) - origin;
        printf("%c  ", 'A' + node);
        for (int column = 0; column < COLUMNS; column++) {
            cl_ulong from = span * column / COLUMNS, to = span * (column + 1) / COLUMNS;
            putchar(to < queued || from > end ? ' ' : to < start ? '.' : '#');
        }
        printf(" %6.2f %6.2f\n", start / 1e6, end / 1e6);
    }
}

int main(void) {
    static cl_uint values[COUNT];
    for (cl_uint i = 0; i < COUNT; i++) values[i] = i;

    open_device();
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    kernel = new_kernel(source);
    cl_mem input = new_buffer(sizeof values, values);

    launch(A, input, input, 0, NULL);
    launch(B, input, input, 0, NULL);
    join(C, A, B);
    launch(D, input, input, 0, NULL);
    join(E, C, D);
    CL(clEnqueueReadBuffer(queue, outputs[E], CL_TRUE, 0, sizeof values, values, 1, &events[E], NULL));

    for (cl_uint i = 0; i < COUNT; i++)
        REQUIRE_EQUAL(values[i], stir(stir(stir(i, i, A), stir(i, i, B), C), stir(i, i, D), E));
    require_order(A, C);
    require_order(B, C);
    require_order(C, E);
    require_order(D, E);

    char name[256];
    CL(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    printf("%s ran A, B -> C and C, D -> E. All %d results are right.\n\n", name, COUNT);
    print_timeline();

    for (int node = A; node < KERNELS; node++) CL(clReleaseEvent(events[node]));
    release_buffers(KERNELS, outputs);
    release_buffers(1, &input);
    CL(clReleaseKernel(kernel));
    close_device(queue);
}
