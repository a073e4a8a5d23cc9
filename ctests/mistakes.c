/* Programs that stray, hang or leak, and their repaired twins. */
#include "twins.h"
#include <semaphore.h>

/* Runs one work-group. */
static void expect_failure(cl_kernel kernel, size_t items) {
    cl_event done;
    queue = new_queue(0);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, &done));
    REQUIRE_EQUAL(clFinish(queue), repaired ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    REQUIRE_EQUAL(status_of(done), repaired ? CL_COMPLETE : CL_OUT_OF_RESOURCES);
}

static cl_kernel with_limit(cl_mem memory, cl_int limit, const char *source) {
    cl_kernel kernel = kernel_on(memory, source);
    SET_ARG(kernel, 1, limit);
    return kernel;
}

MISTAKE(write_past_the_end, "memory: kernel clear (", ":3): work-item [60] writes 4 bytes",
        "at offset 240 of argument 0 out (240 bytes)", "#1 (kernel clear, queue 1) fails") {
    expect_failure(with_limit(new_buffer(240, NULL), repaired ? 59 : 60,
                              "kernel void clear(global int *out, int last) {\n"
                              "    int i = get_global_id(0);\n"
                              "    if (i <= last) out[i] = 0;\n"
                              "}"),
                   64);
}

MISTAKE(read_before_the_start, "memory:", "work-item [0] reads 4 bytes at offset -4 of argument 0 p") {
    expect_failure(with_limit(new_buffer(256, NULL), repaired,
                              "kernel void k(global int *p, int first) {"
                              "    int i = get_global_id(0); if (i >= first && p[i - 1]) *p = 0; }"),
                   64);
}

MISTAKE(write_to_a_read_only_buffer, "memory:", "argument 0 p (256 bytes, read-only)") {
    cl_mem buffer =
        CREATE(clCreateBuffer, context, repaired ? CL_MEM_WRITE_ONLY : CL_MEM_READ_ONLY, 256, NULL);
    expect_failure(kernel_on(buffer, "kernel void k(global int *p) { p[get_global_id(0)] = 1; }"), 64);
}

MISTAKE(local_memory_that_is_too_small, "memory:", "work-item [32] writes", "argument 1 tile (128 bytes)") {
    cl_kernel kernel = kernel_on(new_cell(0), "kernel void k(global int *p, local int *tile) {"
                                              "    tile[get_local_id(0)] = 1; barrier(CLK_LOCAL_MEM_FENCE);"
                                              "    *p = tile[0]; }");
    CL(clSetKernelArg(kernel, 1, repaired ? 256 : 128, NULL));
    expect_failure(kernel, 64);
}

#define EARLY_RETURN                              \
    "kernel void k(global int *p, int count) {\n" \
    "    if (get_local_id(0) >= count) return;\n" \
    "    barrier(CLK_GLOBAL_MEM_FENCE);\n"        \
    "    *p = 1;\n"                               \
    "}"

MISTAKE(return_before_a_barrier, "memory:", ":3)", "only 50 of its group's 64 work-items reach") {
    expect_failure(with_limit(new_cell(0), repaired ? 64 : 50, EARLY_RETURN), 64);
}

MISTAKE(half_of_a_large_group_misses_a_barrier, "memory:", "only 512 of its group's 1024") {
    expect_failure(with_limit(new_cell(0), repaired ? 1024 : 512, EARLY_RETURN), 1024);
}

#define READS_A_CELL "kernel void k(global int *p) { if (*p) p[1] = 1; }"

MISTAKE(coarse_svm_that_was_never_mapped, "uninit:", "decides a branch", "offset 0 of argument 0 p") {
    queue = new_queue(0);
    cl_int *cells = clSVMAlloc(context, repaired ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0, 8, 0);
    if (repaired) *cells = 1;
    cl_kernel kernel = new_kernel(READS_A_CELL);
    CL(clSetKernelArgSVMPointer(kernel, 0, cells));
    run(queue, kernel, 0, 1, NULL);
    CL(clFinish(queue));
}

static void CL_CALLBACK set_first(void *arguments) { **(cl_int **)arguments = 1; }

MISTAKE(buffer_that_no_native_kernel_wrote, "uninit:", "| kernel void k(global int *p)") {
    queue = new_queue(0);
    cl_mem cells = CREATE(clCreateBuffer, context, 0, 8, NULL), arguments = cells;
    const void *place = &arguments;
    if (repaired)
        CL(clEnqueueNativeKernel(queue, set_first, &arguments, sizeof arguments, 1, &cells, &place, 0, NULL, NULL));
    run(queue, kernel_on(cells, READS_A_CELL), 0, 1, NULL);
    CL(clFinish(queue));
}

MISTAKE(two_arguments_that_are_one_buffer, "races:", "offset 4 of argument 1 in") {
    queue = new_queue(0);
    cl_int zeros[65] = {0};
    cl_mem out = new_buffer(sizeof zeros, zeros), in = repaired ? new_buffer(sizeof zeros, zeros) : out;
    cl_kernel kernel = kernel_on(out, "kernel void k(global int *out, global const int *in) {"
                                      "    int i = get_global_id(0); out[i] = i; if (in[i + 1] < 0) *out = 0; }");
    SET_ARG(kernel, 1, in);
    run(queue, kernel, 0, 2, NULL);
    CL(clFinish(queue));
}

MISTAKE(user_event_that_is_never_set, "stall: clFinish has made no progress",
        "it waits for #3 (fill buffer, queue 2)\n  which waits for #2 (fill buffer, queue 1)\n"
        "  which waits for user event #1, which has not been set") {
    cl_command_queue first = new_queue(0), second = new_queue(0);
    cl_mem cell = new_cell(0);
    rescue = new_gate();
    set_cell(second, cell, 2, set_cell(first, cell, 1, rescue));
    if (repaired) CL(clSetUserEventStatus(rescue, CL_COMPLETE));
    CL(clFinish(second));
}

static void CL_CALLBACK open_gate(cl_event event, cl_int status, void *gate) {
    (void)event, (void)status;
    clSetUserEventStatus(gate, CL_COMPLETE);
}

/* The first fill waits for `first`, and its callback would let the second go. */
static cl_event relay_of_two_fills(cl_event first, cl_event second) {
    cl_command_queue early = new_queue(0);
    queue = new_queue(0);
    CL(clSetEventCallback(set_cell(early, new_cell(0), 1, first), CL_COMPLETE, open_gate, second));
    return set_cell(queue, new_cell(0), 2, second);
}

MISTAKE(user_event_behind_a_callback, "stall: clFinish", "which waits for user event #2, which has not been set\n"
        "  a callback that may be meant to set it waits for #3 (fill buffer, queue 1)\n"
        "  which waits for user event #1, which has not been set") {
    cl_event first = new_gate(), second = new_gate();
    rescue = first;
    relay_of_two_fills(first, second);
    if (repaired) CL(clSetUserEventStatus(first, CL_COMPLETE));
    CL(clFinish(queue));
}

MISTAKE(callbacks_that_wait_for_each_other, "stall:", "user event #1", "user event #2", "they wait in a cycle") {
    cl_event first = new_gate(), second = new_gate();
    rescue = first;
    CL(clSetEventCallback(relay_of_two_fills(first, second), CL_COMPLETE, open_gate, first));
    if (repaired) CL(clSetUserEventStatus(first, CL_COMPLETE));
    CL(clFinish(queue));
}

MISTAKE(polling_behind_a_forgotten_event, "stall: a host that polls", "which waits for user event #1") {
    rescue = new_gate();
    cl_event done = set_cell(new_queue(0), new_cell(0), 1, rescue);
    if (repaired) CL(clSetUserEventStatus(rescue, CL_COMPLETE));
    AWAIT(status_of(done) == CL_COMPLETE);
}

static void CL_CALLBACK post(cl_event event, cl_int status, void *future) {
    (void)event, (void)status;
    sem_post(future);
}

MISTAKE(future_behind_a_forgotten_event, "stall: an idle host", "which waits for user event #1") {
    static sem_t future;
    sem_init(&future, 0, 0);
    rescue = new_gate();
    CL(clSetEventCallback(set_cell(new_queue(0), new_cell(0), 1, rescue), CL_COMPLETE, post, &future));
    if (repaired) CL(clSetUserEventStatus(rescue, CL_COMPLETE));
    sem_wait(&future);
}

static void CL_CALLBACK read_and_release(cl_event event, cl_int status, void *cell) {
    (void)event, (void)status;
    if (!repaired) read_cell(cell);
    clSetUserEventStatus(rescue, CL_COMPLETE);
}

MISTAKE(callback_that_waits_for_itself, "stall:", "user event #1, which has not been set",
        "a callback of #2 (fill buffer, queue 1) has not returned, and is in a blocking call") {
    queue = new_queue(0);
    cl_mem cell = new_cell(0);
    rescue = new_gate();
    cl_event first = set_cell(queue, cell, 1, NULL), second = set_cell(queue, cell, 2, rescue);
    CL(clSetEventCallback(first, CL_COMPLETE, read_and_release, cell));
    AWAIT(status_of(second) == CL_COMPLETE);
}

MISTAKE(events_that_are_never_released, "leaks:", "released\n  3 x event (fill buffer)\n    at set_cell (test.h:") {
    queue = new_queue(0);
    cl_mem cell = new_cell(0);
    for (int i = 0; i < 3; i++) {
        cl_event done = set_cell(queue, cell, i, NULL);
        if (repaired) CL(clReleaseEvent(done));
    }
    CL(clReleaseMemObject(cell));
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
}

static cl_mem kept;
static void *shared;

static void release_all(void) {
    clReleaseMemObject(kept);
    clSVMFree(context, shared);
    clReleaseContext(context);
}

MISTAKE(memory_that_is_never_released, "leaks:", "1 x buffer of 4 bytes", "1 x SVM allocation of 64 bytes",
        "1 x context") {
    kept = new_cell(0), shared = clSVMAlloc(context, 0, 64, 0);
    if (repaired) atexit(release_all);
}
