/* Programs that lack a dependency, and their repaired twins. */
#include "twins.h"
#include <weftcl.h>

#define PRODUCE "kernel void produce(global int *out) { out[get_global_id(0)] = 1; }"
#define CONSUME "kernel void consume(global int *in) { if (in[get_global_id(0)] == 7) printf(\"7\"); }"

enum { ITEMS = 1024, BYTES = ITEMS * sizeof(cl_int) };

/* `queue` is out of order, and these are in order. */
static cl_command_queue left, right;
static cl_mem buffer;
static cl_kernel produce, consume;
static cl_int host[ITEMS];

static void prepare(void) {
    left = new_queue(0), right = new_queue(0), queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    buffer = new_buffer(BYTES, NULL);
    produce = kernel_on(buffer, PRODUCE), consume = kernel_on(buffer, CONSUME);
}

static void finish(void) {
    CL(clFinish(left));
    CL(clFinish(right));
    CL(clFinish(queue));
}

static cl_event if_repaired(cl_event event) { return repaired ? event : NULL; }

MISTAKE(read_after_write,
        "order: nothing orders two commands that use bytes 0..4096 of buffer 1 (4096 bytes)",
        "#1 (kernel produce, queue 1) writes them through argument 0 out",
        "#2 (kernel consume, queue 2) reads them through argument 0 in",
        "add the event of #1 to the wait list of #2", "bytes)\n    at new_buffer (common.h:", "), from prepare (order.c:18)",
        "0 out\n    at run (twins.h:", "), from read_after_write_program (order.c:37)") {
    prepare();
    run(right, consume, 0, ITEMS, if_repaired(run(left, produce, 0, ITEMS, NULL)));
    finish();
}

MISTAKE(write_after_read, "order:", "#1 (kernel consume, queue 3) reads",
        "#2 (fill buffer, queue 3) writes") {
    prepare();
    set_cell(queue, buffer, 1, if_repaired(run(queue, consume, 0, ITEMS, NULL)));
    finish();
}

MISTAKE(halves_that_overlap, "order:", "bytes 2044..2048 of buffer 1") {
    prepare();
    run(left, produce, 0, ITEMS / 2, NULL);
    run(right, produce, ITEMS / 2 - !repaired, ITEMS / 2, NULL);
    finish();
}

MISTAKE(interleaved_elements, "order:", "2044 of the bytes 8..4092 of buffer 1") {
    prepare();
    cl_kernel kernel =
        kernel_on(buffer, "kernel void k(global int *p, int at) { p[2 * get_global_id(0) + at] = 1; }");
    cl_int first = 0, second = repaired ? 1 : 2;
    SET_ARG(kernel, 1, first);
    run(left, kernel, 0, ITEMS / 2, NULL);
    SET_ARG(kernel, 1, second);
    run(right, kernel, 0, ITEMS / 2 - 1, NULL);
    finish();
}

MISTAKE(scattered_and_conditional_writes, "order:", "bytes 36..40 of buffer 1") {
    prepare();
    run(left,
        kernel_on(buffer,
                  "kernel void k(global int *p) { int i = get_global_id(0); if (i % 2) p[i * i] = 1; }"),
        0, 32, NULL);
    run(right, produce, repaired ? 16 : 9, 1, NULL);
    finish();
}

MISTAKE(tile_of_a_matrix, "order:", "bytes 156..160 of buffer 1") {
    prepare();
    cl_kernel kernel = kernel_on(
        buffer, "kernel void k(global int *p) { p[get_global_id(1) * 32 + get_global_id(0)] = 1; }");
    CL(clEnqueueNDRangeKernel(left, kernel, 2, NULL, (size_t[]){8, 8}, (size_t[]){8, 8}, 0, NULL, NULL));
    run(right, produce, 39 + repaired, 24, NULL);
    finish();
}

MISTAKE(missing_barrier_seen_a_hundred_times, "order:", "kernel produce", "kernel consume") {
    prepare();
    for (int round = 0; round < 100; round++) {
        run(queue, produce, 0, ITEMS, NULL);
        if (repaired) CL(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
        run(queue, consume, 0, ITEMS, NULL);
        finish();
    }
}

MISTAKE(marker_in_place_of_a_barrier, "order:", "#1 (kernel produce", "#1003 (kernel consume") {
    prepare();
    run(queue, produce, 0, 1, NULL);
    for (int i = 1; i <= 1000; i++) run(queue, produce, i, 1, NULL);
    CL((repaired ? clEnqueueBarrierWithWaitList : clEnqueueMarkerWithWaitList)(queue, 0, NULL, NULL));
    run(queue, consume, 0, 1, NULL);
    finish();
}

MISTAKE(flush_and_luck_in_place_of_finish, "order:", "kernel produce", "read buffer") {
    prepare();
    run(left, produce, 0, ITEMS, NULL);
    CL(repaired ? clFinish(left) : clFlush(left));
    usleep(50 * 1000);
    CL(clEnqueueReadBuffer(right, buffer, CL_TRUE, 0, BYTES, host, 0, NULL, NULL));
    finish();
}

MISTAKE(wait_for_the_wrong_event, "order:", "#1 (kernel produce", "#3 (kernel consume") {
    prepare();
    cl_event events[] = {run(queue, produce, 0, 8, NULL), run(queue, produce, 8, 8, NULL)};
    CL(clWaitForEvents(1, &events[!repaired]));
    run(queue, consume, 0, 8, NULL);
    finish();
}

MISTAKE(write_that_does_not_block, "order:", "ask for the event of #1, and add it to the wait list of #2") {
    prepare();
    CL(clEnqueueWriteBuffer(left, buffer, repaired, 0, BYTES, host, 0, NULL, NULL));
    run(right, consume, 0, ITEMS, NULL);
    finish();
}

MISTAKE(user_event_set_too_early, "order:", "#2 (kernel consume", "#3 (kernel produce") {
    prepare();
    cl_event gate = new_gate();
    run(right, consume, 0, ITEMS, gate);
    cl_event produced = run(left, produce, 0, ITEMS, NULL);
    if (repaired) AWAIT(status_of(produced) == CL_COMPLETE);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    finish();
}

static atomic_int has_called;

static atomic_int has_heard;

static void CL_CALLBACK note_the_end(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    has_heard = 1;
}

MISTAKE(callback_that_only_logs, "order:", "kernel produce", "kernel consume") {
    prepare();
    CL(clSetEventCallback(run(left, produce, 0, ITEMS, NULL), CL_COMPLETE, note_the_end, NULL));
    usleep(5000);
    AWAIT(has_heard || !repaired);
    run(right, consume, 0, ITEMS, NULL);
    finish();
}

MISTAKE(status_that_is_only_logged, "order:", "kernel produce", "kernel consume") {
    prepare();
    cl_event produced = run(left, produce, 0, ITEMS, NULL);
    usleep(5000);
    AWAIT(status_of(produced) == CL_COMPLETE || !repaired);
    run(right, consume, 0, ITEMS, NULL);
    finish();
}

MISTAKE(chains_that_cross_in_one_queue, "order:", "kernel produce", "kernel consume") {
    prepare();
    cl_kernel other = kernel_on(new_buffer(BYTES, NULL), PRODUCE);
    cl_event own = NULL, foreign = NULL;
    for (int i = 0; i < 100; i++) own = run(queue, produce, 0, 1, own), foreign = run(queue, other, 0, 1, foreign);
    run(queue, consume, 0, 1, repaired ? own : foreign);
    finish();
}

static void CL_CALLBACK enqueue_consumer(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    run(right, consume, 0, ITEMS, NULL);
    has_called = 1;
}

MISTAKE(callback_on_the_wrong_event, "order:", "kernel produce", "kernel consume") {
    prepare();
    cl_event before = set_cell(left, new_cell(0), 1, NULL), produced = run(left, produce, 0, ITEMS, NULL);
    CL(clSetEventCallback(repaired ? produced : before, CL_COMPLETE, enqueue_consumer, NULL));
    AWAIT(has_called);
    finish();
}

MISTAKE(sub_buffer_and_its_parent, "order:", "bytes 1024..1028 of buffer 1") {
    prepare();
    cl_buffer_region region = {1024, 1024};
    set_cell(left, CREATE(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region), 1, NULL);
    run(right, consume, 0, 256 + !repaired, NULL);
    finish();
}

MISTAKE(rectangles_that_overlap, "order:", "16 of the bytes 28..224 of buffer 1") {
    prepare();
    size_t zero[3] = {0}, beside[3] = {repaired ? 32 : 28}, region[] = {32, 4, 1};
    CL(clEnqueueWriteBufferRect(left, buffer, CL_FALSE, zero, zero, region, 64, 0, 0, 0, host, 0, NULL,
                                NULL));
    CL(clEnqueueWriteBufferRect(right, buffer, CL_FALSE, beside, zero, region, 64, 0, 0, 0, host, 0, NULL,
                                NULL));
    finish();
}

static cl_mem new_image(void) {
    cl_image_format format = {CL_R, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 32, .image_height = 32};
    return CREATE(clCreateImage, context, 0, &format, &shape, NULL);
}

MISTAKE(filter_that_reaches_the_next_row, "order:", "bytes 128..256 of image 2", "#2 (fill image") {
    prepare();
    cl_mem image = new_image();
    cl_kernel kernel =
        kernel_on(image, "kernel void k(read_only image2d_t image, float y) {"
                         "    const sampler_t s = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE;"
                         "    float2 at = (float2)(get_global_id(0) + 0.5f, y);"
                         "    if (read_imagef(image, s, at).x == 7) printf(\"7\");"
                         "}");
    cl_float y = repaired ? 0.5f : 0.75f, colour[4] = {0};
    SET_ARG(kernel, 1, y);
    run(left, kernel, 0, 32, NULL);
    CL(clEnqueueFillImage(right, image, colour, (size_t[]){0, 1, 0}, (size_t[]){32, 31, 1}, 0, NULL, NULL));
    finish();
}

MISTAKE(image_read_while_it_is_drawn, "order:", "bytes 256..288 of image 2", "#2 (read image") {
    prepare();
    cl_mem image = new_image();
    run(left,
        kernel_on(image, "kernel void k(write_only image2d_t to) {"
                         "    write_imagef(to, (int2)(get_global_id(0), 2), 1); }"),
        0, 8, NULL);
    CL(clEnqueueReadImage(right, image, CL_TRUE, (size_t[3]){0}, (size_t[]){32, 2 + !repaired, 1}, 0, 0, host,
                          0, NULL, NULL));
    finish();
}

MISTAKE(svm_behind_a_stored_pointer, "order:", "bytes 0..4 of SVM allocation 2", "#2 (copy SVM") {
    prepare();
    void *target = clSVMAlloc(context, 0, BYTES, 0);
    cl_kernel kernel =
        kernel_on(new_buffer(sizeof target, &target), "kernel void k(global int *global *p) { **p = 1; }");
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof target, &target));
    cl_event written = run(left, kernel, 0, 1, NULL);
    CL(clEnqueueSVMMemcpy(right, CL_TRUE, host, target, BYTES, repaired, repaired ? &written : NULL, NULL));
    finish();
}

MISTAKE(map_that_does_not_wait, "order:", "#2 (map buffer, queue 2) reads") {
    prepare();
    cl_event produced = run(left, produce, 0, ITEMS, NULL);
    CREATE(clEnqueueMapBuffer, right, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, repaired,
           repaired ? &produced : NULL, NULL);
    finish();
}

MISTAKE(forgotten_unmap, "order: a command uses, while the host has them mapped, bytes 0..4096",
        "unmap them") {
    prepare();
    void *mapped = CREATE(clEnqueueMapBuffer, left, buffer, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL);
    /* Mapped memory may serve as the host's side of a transfer. */
    CL(clEnqueueReadBuffer(left, new_buffer(BYTES, NULL), CL_TRUE, 0, BYTES, mapped, 0, NULL, NULL));
    if (repaired) CL(clEnqueueUnmapMemObject(left, buffer, mapped, 0, NULL, NULL));
    run(left, consume, 0, ITEMS, NULL);
    finish();
}

MISTAKE(host_memory_of_two_transfers, "order:", "of host memory", "#1 (read buffer, queue 1) writes",
        "#2 (write buffer, queue 2) reads") {
    prepare();
    CL(clEnqueueReadBuffer(left, buffer, CL_FALSE, 0, BYTES, host, 0, NULL, NULL));
    CL(clEnqueueWriteBuffer(repaired ? left : right, new_buffer(BYTES, NULL), CL_FALSE, 0, BYTES, host, 0,
                            NULL, NULL));
    finish();
}

MISTAKE(counter_that_is_atomic_on_one_side, "order:", "writes them atomically") {
    prepare();
    cl_kernel atomic = kernel_on(buffer, "kernel void k(global int *p) { atomic_inc(p); }");
    run(left, atomic, 0, ITEMS, NULL);
    run(right, repaired ? atomic : produce, 0, 1, NULL);
    finish();
}

MISTAKE(scratch_buffer_that_is_shared, "order:", "fill buffer") {
    prepare();
    /* New buffers get the addresses of released ones, which must not count. */
    for (int round = 0; round < 200; round++) {
        cl_mem scratch = new_buffer(BYTES, NULL);
        set_cell(queue, repaired ? scratch : buffer, round, NULL);
        CL(clReleaseMemObject(scratch));
        usleep(100);
    }
    finish();
}

MISTAKE(missing_sync_point, "order:", "kernel produce, step 1 of a command buffer",
        "add the sync point of step 1 to the wait list of step 2", "0 out\n    at missing_sync_point_program (order.c:308)") {
    prepare();
    weftcl_command_buffer_functions api;
    weftcl_sync_point produced;
    size_t items = ITEMS;
    CL(weftcl_load_command_buffers(platform, &api));
    weftcl_command_buffer recorded = CREATE(api.create, 1, &queue, NULL);
    CL(api.nd_range_kernel(recorded, NULL, NULL, produce, 1, NULL, &items, NULL, 0, NULL, &produced, NULL));
    CL(api.nd_range_kernel(recorded, NULL, NULL, consume, 1, NULL, &items, NULL, repaired,
                           repaired ? &produced : NULL, NULL, NULL));
    CL(api.finalize(recorded));
    for (int round = 0; round < 2; round++) {
        CL(api.enqueue(0, NULL, recorded, 0, NULL, NULL));
        finish();
    }
}

MISTAKE(lanes_that_straddle_two_rows_of_a_group, "order:", "bytes 24..28 of buffer 1") {
    prepare();
    cl_kernel some = kernel_on(buffer, "kernel void some(global int *out) {"
                                       "    int x = get_local_id(0), y = get_local_id(1), lane = y * 8 + x;"
                                       "    if (lane >= 6 && lane < 14) out[y * 100 + x] = 1; }");
    size_t square[] = {8, 8};
    CL(clEnqueueNDRangeKernel(left, some, 2, NULL, square, square, 0, NULL, NULL));
    run(right, produce, 0, repaired ? 6 : 7, NULL);
    finish();
}

MISTAKE(strided_writes_of_some_lanes, "order:", "bytes 540..544 of buffer 1") {
    prepare();
    cl_kernel some = kernel_on(buffer, "kernel void some(global int *out) {"
                                       "    int i = get_global_id(0);"
                                       "    if (i > 40 && i % 5 != 1) out[3 * i] = 1; }");
    run(left, some, 0, 300, NULL);
    run(right, produce, 3 * (repaired ? 46 : 45), 3, NULL);
    finish();
}
