/* WEFTCL_SHUFFLE. */
#include "test.h"

static cl_kernel append;
static cl_mem number;

static void prepare(int seed) {
    char text[16];
    snprintf(text, sizeof text, "%d", seed);
    setenv("WEFTCL_SHUFFLE", text, 1);
    open_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    append =
        new_kernel("kernel void append(global int *number, int digit) { *number = *number * 10 + digit; }");
    number = new_cell(0);
    SET_ARG(append, 0, number);
}

static cl_event append_digit(cl_int digit, cl_event after) {
    cl_event done;
    SET_ARG(append, 1, digit);
    CL(clEnqueueNDRangeKernel(queue, append, 1, NULL, (size_t[]){1}, NULL, !!after, after ? &after : NULL,
                              &done));
    return done;
}

/* Six commands print their order. 2 waits for 1. They share no buffer, so no order is favoured. */
static void print_order(int seed) {
    prepare(seed);
    append = new_kernel("kernel void say(int unused, int digit) { printf(\"%d\", digit); }");
    SET_ARG(append, 0, seed);
    append_digit(2, append_digit(1, NULL));
    for (int digit = 3; digit <= 6; digit++) append_digit(digit, NULL);
    CL(clFinish(queue));
}

static int order_with(int seed) {
    FILE *output = tmpfile();
    dup2(fileno(output), STDOUT_FILENO);
    REQUIRE_EQUAL(run_child(print_order, seed), 0);
    const char *text = text_of(output);
    REQUIRE(strlen(text) == 6 && strchr(text, '1') < strchr(text, '2'));
    return atoi(text);
}

TEST(a_seed_gives_one_legal_order) {
    int changes = 0;
    for (int seed = 0, previous = 0; seed < 8; seed++) {
        int order = order_with(seed);
        REQUIRE_EQUAL(order_with(seed), order);
        changes += order != previous;
        previous = order;
    }
    REQUIRE(changes > 4);
}

TEST(a_command_is_held_until_the_host_asks) {
    prepare(1);
    cl_event done = append_digit(1, NULL);
    CL(clFlush(queue));
    REQUIRE_EQUAL(status_of(done), CL_QUEUED);
    AWAIT(status_of(done) == CL_COMPLETE);
}

TEST(a_host_that_only_watches_memory_is_served) {
    prepare(1);
    volatile cl_int *flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *flag, 0);
    *flag = 0;
    CL(clSetKernelArgSVMPointer(append, 0, (void *)flag));
    append_digit(1, NULL);
    CL(clFlush(queue));
    AWAIT(*flag == 1);
}
