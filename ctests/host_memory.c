/* Programs that take a transfer's memory back too early, and their repaired twins. */
#include "twins.h"

/* Large enough for `free` to give it back to the system. */
enum { SMALL = 256, LARGE = 40 << 20 };

static cl_mem buffer;

static char *prepare(size_t size) {
    queue = new_queue(0);
    buffer = new_buffer(size, NULL);
    return memset(malloc(size), 1, size);
}

static cl_event upload(void *source, size_t size, cl_event after) {
    cl_event done;
    CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, size, source, !!after, after ? &after : NULL, &done));
    return done;
}

static cl_event download(void *target, size_t size, cl_event after) {
    cl_event done;
    CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, size, target, !!after, after ? &after : NULL, &done));
    return done;
}

static void await_if_repaired(cl_event event) {
    if (repaired) CL(clWaitForEvents(1, &event));
}

MISTAKE(source_that_is_changed, "order: the host changed or freed memory before it had seen the end",
        "#1 (write buffer, queue 1) reads 256 bytes of it\n    at upload (host_memory.c:17), from ",
        "wait for the event of #1 first") {
    char *source = prepare(SMALL);
    await_if_repaired(upload(source, SMALL, NULL));
    source[200] = 2;
    CL(clFinish(queue));
    free(source);
}

MISTAKE(source_that_is_changed_long_after_the_write, "order: the host changed") {
    char *source = prepare(SMALL);
    cl_event done = upload(source, SMALL, NULL);
    usleep(20000);
    AWAIT(status_of(done) == CL_COMPLETE || !repaired);
    source[0] = 2;
    CL(clFinish(queue));
    free(source);
}

MISTAKE(source_that_is_freed, "order: the host", "freed memory", "#1 (write buffer") {
    char *source = prepare(LARGE);
    await_if_repaired(upload(source, LARGE, NULL));
    free(source);
    clFinish(queue);
}

MISTAKE(source_that_is_freed_behind_a_user_event, "order: the host freed memory", "#2 (write buffer") {
    char *source = prepare(LARGE);
    cl_event gate = new_gate();
    upload(source, LARGE, gate);
    if (!repaired) free(source), source = NULL;
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(clFinish(queue), repaired ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    free(source);
}

MISTAKE(target_that_is_freed, "order: the host freed memory", "#2 (read buffer, queue 1) writes") {
    char *target = prepare(LARGE);
    cl_event gate = new_gate();
    download(target, LARGE, gate);
    if (!repaired) free(target), target = NULL;
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(clFinish(queue), repaired ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    free(target);
}

MISTAKE(source_that_is_filled_after_its_user_event, "order: the host changed") {
    char *source = prepare(SMALL);
    cl_event gate = new_gate();
    upload(source, SMALL, gate);
    if (repaired) source[0] = 2;
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    if (!repaired) source[0] = 2;
    CL(clFinish(queue));
    free(source);
}

/* Commands may change the bytes in any way. */
MISTAKE(source_that_a_read_then_overwrites, "order: the host changed", "#1 (write buffer") {
    char *bytes = prepare(SMALL);
    upload(bytes, SMALL, NULL);
    if (!repaired) bytes[0] = 2;
    for (int round = 0; round < 300; round++) {
        set_cell(queue, buffer, round, NULL);
        download(bytes, SMALL, NULL);
        upload(bytes, SMALL, NULL);
    }
    CL(clFinish(queue));
    free(bytes);
}

MISTAKE(mapped_staging_buffer_that_is_refilled, "order: the host changed", "#2 (write buffer") {
    free(prepare(SMALL));
    cl_mem pinned = CREATE(clCreateBuffer, context, CL_MEM_ALLOC_HOST_PTR, SMALL, NULL);
    char *staging = CREATE(clEnqueueMapBuffer, queue, pinned, CL_TRUE, CL_MAP_WRITE, 0, SMALL, 0, NULL, NULL);
    await_if_repaired(upload(memset(staging, 1, SMALL), SMALL, NULL));
    upload(memset(staging, 2, SMALL), SMALL, NULL);
    CL(clEnqueueUnmapMemObject(queue, pinned, staging, 0, NULL, NULL));
    set_cell(queue, pinned, 7, NULL);
    CL(clFinish(queue));
}
