/* Two writes, a kernel and a read on an out-of-order queue, ordered by events alone.
 * The host learns of the end once by waiting, and once by a callback. */
#include "common.h"
#include <semaphore.h>

enum { COUNT = 1 << 16, BYTES = COUNT * sizeof(cl_int) };

static cl_int left[COUNT], right[COUNT], sums[COUNT];
static cl_command_queue queue;
static cl_kernel add;
static cl_mem buffers[3];

/* Gives the event of the final read. */
static cl_event enqueue_sum(cl_int factor) {
    for (cl_int i = 0; i < COUNT; i++) left[i] = i, right[i] = factor * i;

    cl_event written[2], computed, read;
    size_t items = COUNT;
    CL(clEnqueueWriteBuffer(queue, buffers[0], CL_FALSE, 0, BYTES, left, 0, NULL, &written[0]));
    CL(clEnqueueWriteBuffer(queue, buffers[1], CL_FALSE, 0, BYTES, right, 0, NULL, &written[1]));
    CL(clEnqueueNDRangeKernel(queue, add, 1, NULL, &items, NULL, 2, written, &computed));
    CL(clEnqueueReadBuffer(queue, buffers[2], CL_FALSE, 0, BYTES, sums, 1, &computed, &read));
    CL(clFlush(queue));
    CL(clReleaseEvent(written[0]));
    CL(clReleaseEvent(written[1]));
    CL(clReleaseEvent(computed));
    return read;
}

static void check_sum(cl_int factor, const char *how) {
    for (cl_int i = 0; i < COUNT; i++) REQUIRE_EQUAL(sums[i], i + factor * i);
    printf("%d sums are right after %s\n", COUNT, how);
}

static void CL_CALLBACK on_read(cl_event event, cl_int status, void *done) {
    REQUIRE_EQUAL(status, CL_COMPLETE);
    CL(clReleaseEvent(event));
    sem_post(done);
}

int main(void) {
    open_device();
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    add = new_kernel("kernel void add(global const int *a, global const int *b, global int *sum) {"
                     "    size_t i = get_global_id(0);"
                     "    sum[i] = a[i] + b[i];"
                     "}");
    for (int i = 0; i < 3; i++) {
        buffers[i] = new_buffer(BYTES, NULL);
        SET_ARG(add, i, buffers[i]);
    }

    cl_event read = enqueue_sum(2);
    CL(clWaitForEvents(1, &read));
    CL(clReleaseEvent(read));
    check_sum(2, "a wait");

    static sem_t done;
    sem_init(&done, 0, 0);
    CL(clSetEventCallback(enqueue_sum(5), CL_COMPLETE, on_read, &done));
    CL(clFlush(queue));
    sem_wait(&done);
    check_sum(5, "a callback");

    release_buffers(3, buffers);
    CL(clReleaseKernel(add));
    close_device(queue);
}
