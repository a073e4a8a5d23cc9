/* Eight threads call the API at random, with valid and invalid arguments, and release objects that commands
 * and other threads are still using. STRESS_SEED and STRESS_STEPS choose the run.
 *
 * Each thread knows what its own cell must hold. At the end every callback must have run once, and the
 * context must be gone. */
#include "test.h"
#include <pthread.h>
#include <weftcl.h>

enum { THREADS = 8, PLACES = 8, BYTES = 4096 };

#define ALLOW(call, ...)                                                                    \
    do {                                                                                    \
        cl_int status_ = (call), allowed_[] = {__VA_ARGS__}, expected_ = allowed_[0];       \
        for (size_t i_ = 0; i_ < sizeof allowed_ / sizeof *allowed_; i_++)                  \
            if (status_ == allowed_[i_]) expected_ = status_;                               \
        require_equal(status_, expected_, #call, __FILE__, __LINE__);                       \
    } while (0)

typedef struct {
    unsigned seed;
    cl_command_queue in_order, out_of_order;
    cl_kernel stir;
    cl_mem cell;
    cl_uint expected;
} thread;

static const char *source = "kernel void stir(global uint *cell, uint by) { *cell = *cell * 31 + by; }";
static cl_kernel model;
static weftcl_command_buffer_functions commands;
static int steps;

/* Each place holds one reference. Readers take none, so what they get may be gone when they use it. */
static _Atomic(cl_mem) shared_buffers[PLACES];
static _Atomic(cl_event) shared_events[PLACES];
static atomic_int callbacks_due;

static unsigned below(thread *t, unsigned bound) { return ((t->seed = t->seed * 1103515245 + 12345) >> 12) % bound; }

static void CL_CALLBACK on_event(cl_event event, cl_int status, void *data) {
    (void)data;
    REQUIRE(status <= CL_COMPLETE && status_of(event) == status);
    callbacks_due--;
}

static void CL_CALLBACK on_buffer_end(cl_mem buffer, void *data) { (void)buffer, (void)data, callbacks_due--; }

static void CL_CALLBACK on_context_end(cl_context own, void *data) { (void)own, (void)data, callbacks_due--; }

static cl_mem counted_buffer(void) {
    cl_mem buffer = new_buffer(BYTES, NULL);
    callbacks_due++;
    CL(clSetMemObjectDestructorCallback(buffer, on_buffer_end, NULL));
    return buffer;
}

static void share_event(thread *t, cl_event event) {
    if (below(t, 3) == 0) {
        callbacks_due++;
        CL(clSetEventCallback(event, CL_COMPLETE, on_event, NULL));
    }
    cl_event old = atomic_exchange(&shared_events[below(t, PLACES)], event);
    if (old) CL(clReleaseEvent(old));
}

static void replace_a_buffer(thread *t) {
    cl_mem old = atomic_exchange(&shared_buffers[below(t, PLACES)], counted_buffer());
    if (old) CL(clReleaseMemObject(old));
}

static void prepare_stir(thread *t, cl_kernel kernel, int times) {
    cl_uint by = below(t, 1000);
    SET_ARG(kernel, 0, t->cell);
    SET_ARG(kernel, 1, by);
    while (times--) t->expected = t->expected * 31 + by;
}

static void stir_with(thread *t, cl_kernel kernel, cl_event gate) {
    cl_event done;
    prepare_stir(t, kernel, 1);
    CL(clEnqueueNDRangeKernel(t->in_order, kernel, 1, NULL, &(size_t){1}, NULL, !!gate, gate ? &gate : NULL, &done));
    share_event(t, done);
}

static void stir(thread *t) { stir_with(t, t->stir, NULL); }

static void stir_with_a_kernel_released_early(thread *t) {
    cl_kernel clone = CREATE(clCloneKernel, model);
    cl_event gate = new_gate();
    stir_with(t, clone, gate);
    CL(clReleaseKernel(clone));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clReleaseEvent(gate));
}

static void stir_with_a_new_program(thread *t) {
    if (below(t, 10)) return;
    cl_kernel kernel = new_kernel(source);
    stir_with(t, kernel, NULL);
    CL(clReleaseKernel(kernel));
}

static void stir_with_a_recording(thread *t) {
    weftcl_command_buffer recording = CREATE(commands.create, 1, &t->in_order, NULL);
    prepare_stir(t, t->stir, 2);
    CL(commands.nd_range_kernel(recording, NULL, NULL, t->stir, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL, NULL));
    REQUIRE_EQUAL(commands.enqueue(0, NULL, recording, 0, NULL, NULL), CL_INVALID_OPERATION);
    CL(commands.finalize(recording));
    for (int replay = 0; replay < 2; replay++) CL(commands.enqueue(0, NULL, recording, 0, NULL, NULL));
    CL(commands.release(recording));
}

static void check_the_cell(thread *t) {
    cl_uint *cell =
        CREATE(clEnqueueMapBuffer, t->in_order, t->cell, CL_TRUE, CL_MAP_READ, 0, sizeof *cell, 0, NULL, NULL);
    REQUIRE_EQUAL(*cell, t->expected);
    CL(clEnqueueUnmapMemObject(t->in_order, t->cell, cell, 0, NULL, NULL));
}

static void replace_the_queues(thread *t) {
    cl_event last;
    CL(clEnqueueMarkerWithWaitList(t->in_order, 0, NULL, &last));
    CL(clReleaseCommandQueue(t->in_order));
    CL(clReleaseCommandQueue(t->out_of_order));
    t->in_order = new_queue(below(t, 2) ? CL_QUEUE_PROFILING_ENABLE : 0);
    t->out_of_order = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    CL(clEnqueueBarrierWithWaitList(t->in_order, 1, &last, NULL));
    share_event(t, last);
}

static void copy_what_may_be_gone(thread *t) {
    cl_mem from = shared_buffers[below(t, PLACES)], to = counted_buffer();
    cl_event after[2] = {shared_events[below(t, PLACES)], shared_events[below(t, PLACES)]}, done = NULL;
    ALLOW(clEnqueueCopyBuffer(t->out_of_order, from, to, 0, 0, BYTES, 2, after, &done), CL_SUCCESS,
          CL_INVALID_MEM_OBJECT, CL_INVALID_EVENT_WAIT_LIST, CL_MEM_COPY_OVERLAP);
    CL(clReleaseMemObject(to));
    if (done) share_event(t, done);
}

static void wait_for_what_may_be_gone(thread *t) {
    cl_event event = shared_events[below(t, PLACES)];
    ALLOW(clWaitForEvents(1, &event), CL_SUCCESS, CL_INVALID_EVENT, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
}

static void fail_a_command(thread *t) {
    cl_event gate = new_gate(), doomed = set_cell(t->in_order, t->cell, 0, gate);
    CL(clSetUserEventStatus(gate, -1));
    REQUIRE_EQUAL(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
    CL(clReleaseEvent(gate));
    share_event(t, doomed);
}

static void free_svm_too_early(thread *t) {
    void *memory = clSVMAlloc(context, 0, 1 << 20, 0);
    CL(clEnqueueSVMMemFill(t->out_of_order, memory, "x", 1, 1 << 20, 0, NULL, NULL));
    clSVMFree(context, memory);
}

static void pass_bad_arguments(thread *t) {
    char bytes[8];
    size_t huge = -(size_t)(1 + below(t, 8)), one = 1;
    cl_mem wrong[] = {NULL, (cl_mem)t->stir, (cl_mem)bytes, (cl_mem)((char *)t->cell + 8)};
    cl_mem no_buffer = wrong[below(t, 4)];
    ALLOW(clEnqueueReadBuffer(t->in_order, no_buffer, CL_TRUE, 0, 4, bytes, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
    ALLOW(clEnqueueWriteBuffer(t->in_order, t->cell, CL_TRUE, huge, 8, bytes, 0, NULL, NULL), CL_INVALID_VALUE);
    ALLOW(clEnqueueFillBuffer(t->in_order, t->cell, bytes, 3, 0, 3, 0, NULL, NULL), CL_INVALID_VALUE);
    ALLOW(clEnqueueMarkerWithWaitList(t->in_order, 1, (cl_event *)&no_buffer, NULL), CL_INVALID_EVENT_WAIT_LIST);
    ALLOW(clEnqueueNDRangeKernel(t->in_order, t->stir, 1, NULL, &one, &huge, 0, NULL, NULL), CL_INVALID_WORK_ITEM_SIZE);
    ALLOW(clEnqueueUnmapMemObject(t->in_order, t->cell, bytes, 0, NULL, NULL), CL_INVALID_VALUE);
    ALLOW(clSetKernelArg(t->stir, 2 + below(t, 100), 4, bytes), CL_INVALID_ARG_INDEX);
    ALLOW(clReleaseMemObject((cl_mem)t->in_order), CL_INVALID_MEM_OBJECT);
    REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, huge, NULL);
}

static void (*const actions[])(thread *) = {
    stir,           stir_with_a_kernel_released_early, stir_with_a_new_program, stir_with_a_recording,
    check_the_cell, replace_a_buffer,                  replace_the_queues,      copy_what_may_be_gone,
    fail_a_command, wait_for_what_may_be_gone,         free_svm_too_early,      pass_bad_arguments,
};

static void *act(void *seed) {
    thread t = {(size_t)seed, new_queue(0), new_queue(0), CREATE(clCloneKernel, model), new_cell(0), 0};
    for (int step = 0; step < steps; step++) actions[below(&t, sizeof actions / sizeof *actions)](&t);
    check_the_cell(&t);
    CL(clReleaseCommandQueue(t.in_order));
    CL(clReleaseCommandQueue(t.out_of_order));
    CL(clReleaseKernel(t.stir));
    CL(clReleaseMemObject(t.cell));
    return NULL;
}

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

TEST(eight_threads_call_at_random) {
    setenv("WEFTCL_LOG", "", 1);
    setenv("WEFTCL_THREADS", "4", 0);
    steps = setting("STRESS_STEPS", 2000);
    open_device();
    callbacks_due++;
    CL(clSetContextDestructorCallback(context, on_context_end, NULL));
    CL(weftcl_load_command_buffers(platform, &commands));
    model = new_kernel(source);

    pthread_t threads[THREADS];
    size_t seed = setting("STRESS_SEED", 1);
    for (int i = 0; i < THREADS; i++) REQUIRE(!pthread_create(&threads[i], NULL, act, (void *)(seed * THREADS + i)));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

    for (int place = 0; place < PLACES; place++) {
        if (shared_buffers[place]) CL(clReleaseMemObject(shared_buffers[place]));
        if (shared_events[place]) CL(clReleaseEvent(shared_events[place]));
    }
    CL(clReleaseKernel(model));
    CL(clReleaseContext(context));
    AWAIT(callbacks_due <= 0);
    REQUIRE_EQUAL(callbacks_due, 0);
}
