/* At least half of the shuffle's seeds make each missing dependency give a wrong result, and none a repaired twin. */
#include "test.h"

enum { SEEDS = 20, WRONG = 3 };

#define EXPOSED(id)                                                                  \
    static int id##_is_right(void);                                                  \
    static void id##_child(int run) { prepare(run), exit(id##_is_right() ? 0 : WRONG); } \
    TEST(id) { try_seeds(id##_child); }                                              \
    static int id##_is_right(void)

static int repaired;
static cl_command_queue uploads, downloads;
static cl_kernel add;

static void prepare(int run) {
    char seed[16];
    snprintf(seed, sizeof seed, "%d", run % SEEDS);
    setenv("WEFTCL_SHUFFLE", seed, 1);
    repaired = run >= SEEDS;
    open_queue(0);
    uploads = new_queue(0), downloads = new_queue(0);
    add = new_kernel("kernel void add(global const int *in, global int *sum) { *sum += *in; }");
}

static void try_seeds(void (*child)(int)) {
    int wrong[2] = {0};
    for (int run = 0; run < 2 * SEEDS; run++) {
        int status = run_child(child, run);
        REQUIRE(status == 0 || status == WRONG);
        wrong[run / SEEDS] += status == WRONG;
    }
    printf("%d of %d seeds expose it\n", wrong[0], SEEDS);
    REQUIRE(2 * wrong[0] >= SEEDS && !wrong[1]);
}

static cl_event if_repaired(cl_event event) { return repaired ? event : NULL; }

static cl_event add_to(cl_command_queue on, cl_mem sum, cl_mem in, cl_event after) {
    cl_event done;
    SET_ARG(add, 0, in);
    SET_ARG(add, 1, sum);
    CL(clEnqueueNDRangeKernel(on, add, 1, NULL, &(size_t){1}, NULL, !!after, after ? &after : NULL, &done));
    return done;
}

static void CL_CALLBACK do_nothing(cl_event event, cl_int status, void *data) { (void)event, (void)status, (void)data; }

EXPOSED(kernel_before_its_upload) {
    cl_mem in = new_cell(0), sum = new_cell(0);
    add_to(queue, sum, in, if_repaired(set_cell(uploads, in, 5, NULL)));
    CL(clFinish(uploads));
    return read_cell(sum) == 5;
}

EXPOSED(upload_over_a_buffer_that_is_still_read) {
    cl_mem in = new_cell(0), sum = new_cell(0), other = new_cell(0);
    cl_event added = add_to(queue, sum, in, set_cell(uploads, in, 5, NULL));
    for (int i = 0; i < 20; i++) set_cell(uploads, other, i, NULL);
    set_cell(uploads, in, 100, if_repaired(added));
    return read_cell(sum) == 5;
}

EXPOSED(the_same_with_a_callback_and_a_look_at_the_status) {
    cl_mem in = new_cell(0), sum = new_cell(0);
    cl_event added = add_to(queue, sum, in, set_cell(uploads, in, 5, NULL)), marker;
    CL(clSetEventCallback(added, CL_COMPLETE, do_nothing, NULL));
    CL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
    status_of(marker);
    usleep(1000);
    set_cell(uploads, in, 100, if_repaired(added));
    return read_cell(sum) == 5;
}

EXPOSED(the_same_with_a_wait_for_something_else_between) {
    cl_mem in = new_cell(0), sum = new_cell(0);
    cl_event added = add_to(queue, sum, in, set_cell(uploads, in, 5, NULL));
    for (int i = 0; i < 10; i++) set_cell(uploads, new_cell(0), i, NULL), CL(clFinish(uploads));
    set_cell(uploads, in, 100, if_repaired(added));
    return read_cell(sum) == 5;
}

EXPOSED(double_buffers_that_are_reused_too_early) {
    cl_mem in[] = {new_cell(0), new_cell(0)}, sum = new_cell(0);
    cl_event added[2] = {NULL};
    for (int step = 0; step < 8; step++) {
        cl_event uploaded = set_cell(uploads, in[step % 2], 1 << step, if_repaired(added[step % 2]));
        added[step % 2] = add_to(queue, sum, in[step % 2], uploaded);
    }
    return read_cell(sum) == 255;
}

EXPOSED(result_that_is_overwritten_before_its_download) {
    cl_mem in = new_cell(5), sum = new_cell(0);
    cl_int first;
    cl_event added = add_to(queue, sum, in, NULL), read;
    CL(clEnqueueReadBuffer(downloads, sum, CL_FALSE, 0, sizeof first, &first, 1, &added, &read));
    add_to(queue, sum, in, if_repaired(read));
    CL(clFinish(downloads));
    return first == 5;
}

EXPOSED(two_writes_in_one_queue_that_is_out_of_order) {
    cl_mem cell = new_cell(0);
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    set_cell(queue, cell, 2, if_repaired(set_cell(queue, cell, 1, NULL)));
    CL(clFinish(queue));
    return read_cell(cell) == 2;
}

/* Runs a kernel on one cell, with REPAIRED defined, and gives the cell. */
static int run_on_cell(const char *body, size_t global, size_t local) {
    char source[512];
    snprintf(source, sizeof source, "kernel void k(global int *cell) { enum { REPAIRED = %d }; int i = get_global_id(0); %s }",
             repaired, body);
    cl_kernel kernel = new_kernel(source);
    cl_mem cell = new_cell(0);
    SET_ARG(kernel, 0, cell);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    return read_cell(cell);
}

EXPOSED(first_group_clears_the_total) {
    return run_on_cell("if (!REPAIRED && i == 0) *cell = 0; atomic_inc(cell);", 256, 32) == 256;
}

EXPOSED(last_work_item_wins_an_exchange) {
    return run_on_cell("if (REPAIRED) atomic_max(cell, i); else atomic_xchg(cell, i);", 32, 32) == 31;
}
