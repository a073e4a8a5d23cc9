/* A command that the driver cannot carry out is an error of its queue's next blocking call, once. */
#include "test.h"
#include <weftcl.h>

static const size_t items = 64;
static cl_kernel greedy;
static cl_mem cell;
static cl_int value;

static void prepare(void) {
    open_queue(0);
    greedy = new_kernel("kernel void k(global int *cell) {"
                        "    int own[3 << 20]; own[*cell] = 1; *cell = own[*cell % 7]; }");
    cell = new_cell(3);
    SET_ARG(greedy, 0, cell);
    cap_memory(150 << 20);
}

/* `after` may be NULL. */
static cl_event fail(cl_event after) {
    cl_event failed;
    CL(clEnqueueNDRangeKernel(queue, greedy, 1, NULL, &items, NULL, !!after, after ? &after : NULL, &failed));
    return failed;
}

static cl_int read_on(cl_command_queue on, cl_bool blocking, cl_event *done) {
    return clEnqueueReadBuffer(on, cell, blocking, 0, sizeof value, &value, 0, NULL, done);
}

TEST(each_kind_of_blocking_call_reports_it) {
    unsetenv("WEFTCL_LOG");
    FILE *messages = capture_messages();
    prepare();
    launch(greedy, items);
    CL(clFinish(new_queue(0)));
    REQUIRE_EQUAL(clFinish(queue), CL_OUT_OF_RESOURCES);
    CL(clFinish(queue));
    REQUIRE_EQUAL(count_in(messages, "a command failed"), 1);

    fail(NULL);
    REQUIRE_EQUAL(read_on(queue, CL_TRUE, NULL), CL_OUT_OF_RESOURCES);
    CL(read_on(queue, CL_TRUE, NULL));

    fail(NULL);
    REFUSED(CL_OUT_OF_RESOURCES, clEnqueueMapBuffer, queue, cell, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL);
    REQUIRE_EQUAL(QUERY(cl_uint, clGetMemObjectInfo, cell, CL_MEM_MAP_COUNT), 0);
    CL(clFinish(queue));
}

TEST(a_wait_reports_it_for_later_events_only) {
    prepare();
    cl_event earlier, later;
    CL(read_on(queue, CL_FALSE, &earlier));
    cl_event failed = fail(NULL);
    CL(read_on(queue, CL_FALSE, &later));
    AWAIT(status_of(failed) < 0);
    CL(clWaitForEvents(1, &earlier));
    REQUIRE_EQUAL(clWaitForEvents(1, &later), CL_OUT_OF_RESOURCES);
    CL(clWaitForEvents(1, &later));
    CL(clFinish(queue));
}

TEST(it_reaches_a_queue_that_waits_for_the_result) {
    prepare();
    cl_command_queue other = new_queue(0);
    cl_event gate = new_gate(), failed = fail(gate);
    CL(clEnqueueBarrierWithWaitList(other, 1, &failed, NULL));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(read_on(other, CL_TRUE, NULL), CL_OUT_OF_RESOURCES);
    cl_event skipped = set_cell(other, cell, 1, failed);
    REQUIRE_EQUAL(clFinish(other), CL_OUT_OF_RESOURCES);
    REQUIRE_EQUAL(status_of(skipped), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    REQUIRE_EQUAL(clFinish(queue), CL_OUT_OF_RESOURCES);
    CL(clFinish(other));
}

TEST(it_reaches_each_queue_of_a_command_buffer) {
    prepare();
    weftcl_command_buffer_functions api;
    CL(weftcl_load_command_buffers(platform, &api));
    cl_command_queue queues[] = {queue, new_queue(0)};
    weftcl_command_buffer buffer = CREATE(api.create, 2, queues, NULL);
    CL(api.nd_range_kernel(buffer, queues[1], NULL, greedy, 1, NULL, &items, NULL, 0, NULL, NULL, NULL));
    CL(api.finalize(buffer));
    CL(api.enqueue(0, NULL, buffer, 0, NULL, NULL));
    for (int i = 0; i < 2; i++) {
        REQUIRE_EQUAL(clFinish(queues[i]), CL_OUT_OF_RESOURCES);
        CL(clFinish(queues[i]));
    }
}

TEST(a_failed_user_event_is_no_error_of_the_queue) {
    prepare();
    cl_event gate = new_gate(), cancelled = fail(gate);
    set_cell(queue, cell, 1, cancelled);
    CL(clSetUserEventStatus(gate, CL_OUT_OF_RESOURCES));
    CL(clFinish(queue));
    REQUIRE_EQUAL(read_cell(cell), 3);
}
