/* Pipes. */
#include "test.h"

enum { ITEMS = 1000 };

static cl_mem pipe_object, results;
static cl_int values[ITEMS];

static void open_pipe(cl_uint packet_size, cl_uint capacity) {
    pipe_object = CREATE(clCreatePipe, context, 0, packet_size, capacity, NULL);
    results = new_buffer(sizeof values, values);
}

/* Runs a body that has the pipe `p`, its own `i` and the array `out`, and reads that. */
static void run_body(const char *access, size_t items, size_t group, const char *body) {
    char source[2048];
    snprintf(source, sizeof source,
             "typedef struct { int value; char tag; } Packet;"
             "kernel void k(%s_only pipe Packet p, global int *out) { int i = get_global_id(0); Packet own = {i, 7}; %s }",
             access, body);
    cl_kernel kernel = new_kernel(source);
    SET_ARG(kernel, 0, pipe_object);
    SET_ARG(kernel, 1, results);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
    CL(clEnqueueReadBuffer(queue, results, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
}

static void full_and_empty(void) {
    open_pipe(8, 600);
    for (int round = 0; round < 3; round++) {
        int unread[ITEMS], written = 0;
        run_body("write", 500 + 250 * round, 50, "out[i] = !write_pipe(p, &own);");
        for (int i = 0; i < ITEMS; i++) written += unread[i] = i < 500 + 250 * round && values[i];
        REQUIRE_EQUAL(written, round ? 600 : 500);
        run_body("read", 1, 1, "out[0] = get_pipe_num_packets(p), out[1] = get_pipe_max_packets(p);");
        REQUIRE(values[0] == written && values[1] == 600);
        run_body("read", ITEMS, 50, "own.tag = 0; out[i] = read_pipe(p, &own) || own.tag != 7 ? -1 : own.value;");
        for (int i = 0; i < ITEMS; i++) {
            if (values[i] >= 0) REQUIRE(unread[values[i]]-- == 1 && written--);
        }
        REQUIRE_EQUAL(written, 0);
    }
}
TEST_IN_BOTH_TIERS(each_packet_that_fits_is_read_once, full_and_empty)

/* The second round wraps round the end of the pipe. */
static void reservations(void) {
    open_pipe(8, 100);
    for (int round = 0; round < 2; round++) {
        run_body("write", 64, 64,
            "reserve_id_t id = work_group_reserve_write_pipe(p, 64);"
            "write_pipe(p, id, 63 - i, &own); out[i] = write_pipe(p, id, 64, &own); work_group_commit_write_pipe(p, id);"
            "if (is_valid_reserve_id(reserve_write_pipe(p, 37)) || is_valid_reserve_id(CLK_NULL_RESERVE_ID)) out[i] = 0;");
        for (int i = 0; i < 64; i++) REQUIRE(values[i] < 0);
        run_body("read", 16, 16,
            "reserve_id_t id = sub_group_reserve_read_pipe(p, 16);"
            "read_pipe(p, id, i, &own); sub_group_commit_read_pipe(p, id); out[i] = own.value;");
        for (int i = 0; i < 16; i++) REQUIRE_EQUAL(values[i], 63 - i);
        run_body("read", 1, 1,
            "reserve_id_t id = reserve_read_pipe(p, 48);"
            "for (i = 0; i < 48; i++) read_pipe(p, id, i, &own), out[i] = own.value; commit_read_pipe(p, id);");
        for (int i = 0; i < 48; i++) REQUIRE_EQUAL(values[i], 47 - i);
    }
}
TEST_IN_BOTH_TIERS(reservations_keep_their_order, reservations)

TEST(the_checks_accept_pipes) {
    setenv("WEFTCL_CHECK", "order,memory,races,uninit", 1);
    FILE *messages = capture_messages();
    open_queue(0);
    full_and_empty();
    reservations();
    REQUIRE_EQUAL(count_in(messages, "weftcl"), 0);
}

TEST(a_pipe_is_no_buffer) {
    open_queue(0);
    open_pipe(4, 8);
    REQUIRE_EQUAL(QUERY(cl_uint, clGetPipeInfo, pipe_object, CL_PIPE_MAX_PACKETS), 8);
    REQUIRE_EQUAL(clEnqueueCopyBuffer(queue, results, pipe_object, 0, 0, 4, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
    cl_kernel kernel = new_kernel("kernel void k(read_only pipe int p, global int *out) {}");
    REQUIRE_EQUAL(clSetKernelArg(kernel, 0, sizeof results, &results), CL_INVALID_MEM_OBJECT);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 1, sizeof results, &pipe_object), CL_INVALID_MEM_OBJECT);
    REFUSED(CL_INVALID_PIPE_SIZE, clCreatePipe, context, 0, 4, 0, NULL);
    REFUSED(CL_INVALID_VALUE, clCreatePipe, context, CL_MEM_READ_ONLY, 4, 4, NULL);
}
