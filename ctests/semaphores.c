/* cl_khr_semaphore. Older headers declare it in other ways, so its names are given here. */
#include "twins.h"

enum { TYPE = 0x203D, PAYLOAD = 0x203C, BINARY = 1, INVALID_SEMAPHORE = -1142 };

typedef void *Create(cl_context, const cl_ulong *, cl_int *);
typedef cl_int Enqueue(cl_command_queue, cl_uint, void *const *, const cl_ulong *, cl_uint, const cl_event *, cl_event *);
typedef cl_int GetInfo(void *, cl_uint, size_t, void *, size_t *);
#define FUNCTION(type, name) ((type *)clGetExtensionFunctionAddressForPlatform(platform, "cl" #name "KHR"))

static void *semaphore;

static void open_semaphore(void) {
    semaphore = CREATE(FUNCTION(Create, CreateSemaphoreWithProperties), context, (cl_ulong[]){TYPE, BINARY, 0});
}

static cl_event enqueue(Enqueue *function, cl_command_queue on, cl_event after) {
    cl_event done;
    CL(function(on, 1, &semaphore, NULL, !!after, after ? &after : NULL, &done));
    return done;
}
#define SIGNAL(on, after) enqueue(FUNCTION(Enqueue, EnqueueSignalSemaphores), on, after)
#define WAIT(on) enqueue(FUNCTION(Enqueue, EnqueueWaitSemaphores), on, NULL)

static void pair_in_both_orders(void) {
    open_queue(0);
    open_semaphore();
    cl_command_queue producer = new_queue(0);
    cl_mem cell = new_cell(0);
    for (int round = 1; round <= 4; round++) {
        cl_event gate = new_gate(), waited = round % 2 ? WAIT(queue) : NULL;
        set_cell(producer, cell, round, gate);
        SIGNAL(producer, NULL);
        if (!waited) waited = WAIT(queue);
        REQUIRE_EQUAL(status_of(waited), CL_QUEUED);
        CL(clSetUserEventStatus(gate, CL_COMPLETE));
        REQUIRE_EQUAL(read_cell(cell), round);
    }
}

TEST(a_wait_may_come_before_or_after_its_signal) { pair_in_both_orders(); }

TEST(the_checks_and_the_shuffle_know_the_order) {
    setenv("WEFTCL_CHECK", "order,stall", 1);
    setenv("WEFTCL_SHUFFLE", "3", 1);
    FILE *messages = capture_messages();
    pair_in_both_orders();
    REQUIRE_EQUAL(count_in(messages, "weftcl"), 0);
}

TEST(the_payload_tells_a_signal_that_nobody_has_taken) {
    open_queue(0);
    open_semaphore();
    for (int step = 0; step < 3; step++) {
        REQUIRE_EQUAL(QUERY(cl_ulong, FUNCTION(GetInfo, GetSemaphoreInfo), semaphore, PAYLOAD), step == 1);
        step == 1 ? WAIT(queue) : SIGNAL(queue, NULL);
        CL(clFinish(queue));
    }
}

TEST(a_cancelled_signal_fails_its_wait) {
    open_queue(0);
    open_semaphore();
    cl_event gate = new_gate(), waited = WAIT(queue);
    SIGNAL(new_queue(0), gate);
    CL(clSetUserEventStatus(gate, -1));
    REQUIRE_EQUAL(clWaitForEvents(1, &waited), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

TEST(bad_arguments_are_refused) {
    open_queue(0);
    REFUSED(CL_INVALID_VALUE, FUNCTION(Create, CreateSemaphoreWithProperties), context, (cl_ulong[]){0});
    REFUSED(CL_INVALID_PROPERTY, FUNCTION(Create, CreateSemaphoreWithProperties), context, (cl_ulong[]){TYPE, 9, 0});
    REQUIRE_EQUAL(FUNCTION(Enqueue, EnqueueWaitSemaphores)(queue, 1, &semaphore, NULL, 0, NULL, NULL), INVALID_SEMAPHORE);
}

static void CL_CALLBACK signal_late(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    SIGNAL(new_queue(0), NULL);
}

MISTAKE(wait_without_a_signal, "stall:", "(semaphore wait, queue 1)", "semaphore signal #2, which nobody has enqueued") {
    queue = new_queue(0);
    open_semaphore();
    rescue = new_gate();
    CL(clSetEventCallback(rescue, CL_COMPLETE, signal_late, NULL));
    WAIT(queue);
    if (repaired) CL(clSetUserEventStatus(rescue, CL_COMPLETE));
    CL(clFinish(queue));
}
