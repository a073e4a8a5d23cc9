/* Heat spreads round a ring that is cut into one piece per MPI rank. In each step the inside of a piece is
 * computed while its ends travel to the neighbours; only the two end cells wait for what comes back.
 *
 *   mpirun -np 2 --bind-to core ./halo
 */
#include "common.h"
#include <mpi.h>
#include <sched.h>

enum { CELLS = 1 << 16, STEPS = 50, BYTES = (CELLS + 2) * sizeof(cl_uint) };
enum { LEFT, RIGHT, INSIDE, PARTS };

/* A piece has its cells at 1..CELLS, and a copy of each neighbour's nearest cell beside them. */
static const size_t own_end[2] = {1, CELLS}, halo[2] = {0, CELLS + 1};

static cl_command_queue queue;
static cl_kernel kernel;
static int rank, ranks;

static cl_uint initial_heat(size_t cell) { return cell * 2654435761u % 1000 << 8; }

static cl_event spread(size_t first, size_t count, cl_uint wait_count, const cl_event *wait_list) {
    cl_event done;
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, &first, &count, NULL, wait_count, wait_list, &done));
    return done;
}

static void release_events(int count, const cl_event *events) {
    for (int i = 0; i < count; i++) CL(clReleaseEvent(events[i]));
}

/* `computed` holds the events of the last step's three parts, and gets those of this one. */
static void step(cl_mem from, cl_mem to, cl_event computed[PARTS]) {
    static cl_uint outgoing[2], incoming[2];
    cl_event read[2], written[2], next[PARTS], arrived = CREATE(clCreateUserEvent, context);
    SET_ARG(kernel, 0, from);
    SET_ARG(kernel, 1, to);
    for (int side = LEFT; side <= RIGHT; side++) {
        const size_t size = sizeof(cl_uint);
        CL(clEnqueueReadBuffer(queue, from, CL_FALSE, own_end[side] * size, size, &outgoing[side], 1,
                               &computed[side], &read[side]));
        CL(clEnqueueWriteBuffer(queue, from, CL_FALSE, halo[side] * size, size, &incoming[side], 1, &arrived,
                                &written[side]));
        next[side] = spread(own_end[side], 1, 3, (cl_event[]){written[side], computed[side], computed[INSIDE]});
    }
    next[INSIDE] = spread(2, CELLS - 2, PARTS, computed);
    CL(clFlush(queue));

    CL(clWaitForEvents(2, read));
    const int neighbour[2] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};
    for (int side = LEFT; side <= RIGHT; side++)
        MPI_Sendrecv(&outgoing[side], 1, MPI_UINT32_T, neighbour[side], side, &incoming[!side], 1, MPI_UINT32_T,
                     neighbour[!side], side, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CL(clSetUserEventStatus(arrived, CL_COMPLETE));

    release_events(1, &arrived);
    release_events(2, read);
    release_events(2, written);
    release_events(PARTS, computed);
    memcpy(computed, next, sizeof next);
}

/* Every rank computes the whole ring the plain way. */
static void check(const cl_uint *piece) {
    size_t count = (size_t)ranks * CELLS;
    cl_uint *both = malloc(2 * count * sizeof *both), *old = both, *new = both + count;
    for (size_t i = 0; i < count; i++) old[i] = initial_heat(i);
    for (int steps = 0; steps < STEPS; steps++) {
        for (size_t i = 0; i < count; i++)
            new[i] = (old[i ? i - 1 : count - 1] + 2 * old[i] + old[i + 1 < count ? i + 1 : 0]) / 4;
        cl_uint *swap = old;
        old = new, new = swap;
    }
    for (size_t i = 0; i < CELLS; i++) REQUIRE_EQUAL(piece[i + 1], old[(size_t)rank * CELLS + i]);
    free(both);
}

/* The driver takes as many threads as the rank has CPUs, and they inherit its binding. */
static void report(void) {
    cl_uint threads;
    cpu_set_t cpus;
    CL(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof threads, &threads, NULL));
    REQUIRE(!sched_getaffinity(0, sizeof cpus, &cpus));
    printf("rank %d: %d cells are right after %d steps; threads: %u; CPUs:", rank, CELLS, STEPS, threads);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus)) printf(" %d", cpu);
    putchar('\n');
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    open_device();
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    kernel = new_kernel("kernel void spread(global const uint *from, global uint *to) {"
                        "    size_t i = get_global_id(0);"
                        "    to[i] = (from[i - 1] + 2 * from[i] + from[i + 1]) / 4;"
                        "}");

    static cl_uint piece[CELLS + 2];
    for (size_t i = 0; i < CELLS; i++) piece[i + 1] = initial_heat((size_t)rank * CELLS + i);
    cl_mem buffers[2] = {new_buffer(BYTES, piece), new_buffer(BYTES, NULL)};
    cl_event computed[PARTS];
    for (int part = 0; part < PARTS; part++) CL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &computed[part]));
    for (int steps = 0; steps < STEPS; steps++) step(buffers[steps % 2], buffers[!(steps % 2)], computed);
    CL(clEnqueueReadBuffer(queue, buffers[STEPS % 2], CL_TRUE, 0, BYTES, piece, PARTS, computed, NULL));
    check(piece);
    report();

    release_events(PARTS, computed);
    release_buffers(2, buffers);
    CL(clReleaseKernel(kernel));
    close_device(queue);
    MPI_Finalize();
}
