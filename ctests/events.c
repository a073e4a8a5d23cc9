/* Events, callbacks, markers, barriers, profiling and failure. */
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "test.h"

enum { UNORDERED = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE };

typedef struct {
    atomic_int calls, status;
} Seen;

static void CL_CALLBACK note(cl_event event, cl_int status, void *data) {
    Seen *seen = data;
    REQUIRE(status_of(event) <= status);
    seen->status = status;
    seen->calls++;
}

TEST(a_held_command_delays_markers_but_not_its_neighbours) {
    open_queue(UNORDERED);
    cl_mem first = new_cell(0), second = new_cell(0);
    cl_event gate = new_gate(), held = set_cell(queue, first, 1, gate), marker;
    CL(clEnqueueMarker(queue, &marker));
    cl_event later = set_cell(queue, second, 2, NULL);
    AWAIT(status_of(later) == CL_COMPLETE);
    REQUIRE_EQUAL(read_cell(first), 0);
    REQUIRE(status_of(held) == CL_QUEUED && status_of(marker) == CL_QUEUED);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    AWAIT(status_of(marker) == CL_COMPLETE);
    REQUIRE_EQUAL(read_cell(first), 1);
}

TEST(a_barrier_holds_later_commands) {
    open_queue(UNORDERED);
    cl_mem cell = new_cell(0);
    cl_event gate = new_gate(), never = new_gate();
    set_cell(queue, cell, 9, never);
    CL(clEnqueueWaitForEvents(queue, 1, &gate));
    cl_event held = set_cell(queue, cell, 1, NULL);
    REQUIRE_EQUAL(status_of(held), CL_QUEUED);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clWaitForEvents(1, &held));
    CL(clEnqueueBarrier(queue));
    REQUIRE_EQUAL(status_of(set_cell(queue, cell, 2, NULL)), CL_QUEUED);
}

TEST(callbacks_fire_once_for_each_status_even_if_late) {
    static Seen early[3], late[3];
    open_queue(0);
    cl_event gate = new_gate(), done = set_cell(queue, new_cell(0), 1, gate);
    for (int status = 0; status < 3; status++) CL(clSetEventCallback(done, status, note, &early[status]));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    for (int status = 0; status < 3; status++) CL(clSetEventCallback(done, status, note, &late[status]));
    for (int status = 0; status < 3; status++) {
        AWAIT(early[status].calls && late[status].calls);
        REQUIRE(early[status].status == status && late[status].status == status);
        REQUIRE(early[status].calls == 1 && late[status].calls == 1);
    }
}

static void CL_CALLBACK wait_for(cl_event event, cl_int status, void *gate) {
    (void)status;
    CL(clWaitForEvents(1, (cl_event *)&gate));
    CL(clReleaseEvent(event));
}

static void CL_CALLBACK enqueue_and_open(cl_event event, cl_int status, void *gate) {
    (void)event, (void)status;
    REQUIRE_EQUAL(read_cell(new_cell(4)), 4);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
}

TEST(a_blocked_callback_stops_neither_the_device_nor_other_callbacks) {
    open_queue(0);
    cl_event gate = new_gate();
    CL(clSetEventCallback(set_cell(queue, new_cell(0), 1, NULL), CL_COMPLETE, wait_for, gate));
    CL(clSetEventCallback(set_cell(queue, new_cell(0), 1, NULL), CL_COMPLETE, enqueue_and_open, gate));
    CL(clWaitForEvents(1, &gate));
}

TEST(failure_follows_wait_lists_and_leaves_the_queue_usable) {
    static Seen on_gate, on_failed;
    open_queue(0);
    cl_mem cell = new_cell(5), other = new_cell(0);
    cl_event gate = new_gate(), failed = set_cell(queue, cell, 6, gate);
    cl_event next = set_cell(queue, other, 7, NULL);
    CL(clSetEventCallback(gate, CL_COMPLETE, note, &on_gate));
    CL(clSetEventCallback(failed, CL_RUNNING, note, &on_failed));
    CL(clReleaseEvent(failed));
    CL(clSetUserEventStatus(gate, -1234));
    REQUIRE_EQUAL(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
    CL(clWaitForEvents(1, &next));
    REQUIRE(read_cell(cell) == 5 && read_cell(other) == 7);
    AWAIT(on_gate.calls && on_failed.calls);
    REQUIRE(on_gate.status == -1234 && on_failed.status < 0);

    cl_int value = 0;
    REQUIRE_EQUAL(clEnqueueReadBuffer(queue, cell, CL_TRUE, 0, 4, &value, 1, &gate, NULL),
                  CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    REQUIRE_EQUAL(value, 0);
}

TEST(a_failed_command_keeps_its_place_in_the_queue) {
    open_queue(0);
    cl_mem cell = new_cell(0);
    cl_event slow = new_gate(), bad = new_gate();
    set_cell(queue, cell, 1, slow);
    set_cell(queue, cell, 2, bad);
    cl_event last = set_cell(queue, cell, 3, NULL);
    CL(clSetUserEventStatus(bad, -1));
    REQUIRE_EQUAL(status_of(last), CL_QUEUED);
    CL(clSetUserEventStatus(slow, CL_COMPLETE));
    REQUIRE_EQUAL(read_cell(cell), 3);
}

TEST(half_a_million_commands_fail_behind_one_event) {
    open_queue(UNORDERED);
    cl_mem cell = new_cell(0);
    cl_event gate = new_gate(), last = set_cell(queue, cell, 1, gate);
    for (int i = 0; i < 500000; i++) {
        cl_event next = set_cell(queue, cell, 1, last);
        CL(clReleaseEvent(last));
        last = next;
    }
    CL(clSetUserEventStatus(gate, -1));
    REQUIRE_EQUAL(clWaitForEvents(1, &last), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    REQUIRE_EQUAL(read_cell(cell), 0);
}

TEST(profiling_times_are_in_order_on_the_host_clock) {
    open_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_ulong before, after;
    cl_event gate = new_gate(), events[2];
    CL(clGetHostTimer(device, &before));
    events[0] = set_cell(queue, new_cell(0), 1, gate);
    CL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &events[1]));
    REQUIRE_EQUAL(clGetEventProfilingInfo(events[0], CL_PROFILING_COMMAND_END, 8, &after, NULL),
                  CL_PROFILING_INFO_NOT_AVAILABLE);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    CL(clGetHostTimer(device, &after));
    for (int i = 0; i < 2; i++) {
        cl_ulong previous = before;
        for (int moment = CL_PROFILING_COMMAND_QUEUED; moment <= CL_PROFILING_COMMAND_COMPLETE; moment++) {
            REQUIRE(previous <= time_of(events[i], moment));
            previous = time_of(events[i], moment);
        }
        REQUIRE(previous <= after);
    }
}

TEST(a_wait_list_need_not_be_aligned) {
    open_queue(0);
    cl_event gate = new_gate(), marker;
    _Alignas(cl_event) char packed[1 + sizeof gate];
    const void *list = memcpy(packed + 1, &gate, sizeof gate);
    CL(clEnqueueMarkerWithWaitList(queue, 1, list, &marker));
    REQUIRE_EQUAL(status_of(marker), CL_QUEUED);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clWaitForEvents(1, list));
    CL(clWaitForEvents(1, &marker));
}
