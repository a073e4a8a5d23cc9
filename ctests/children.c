/* Device-side enqueue. */
#include "twins.h"

#define ENQUEUE "#define ENQUEUE(...) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, __VA_ARGS__)\n"

static cl_int cells[64];

/* Runs one work-item on `cells`, and gives the launch's event. */
static cl_event run_on_cells(cl_kernel kernel) {
    cl_event done;
    cl_mem buffer = new_buffer(sizeof cells, cells);
    SET_ARG(kernel, 0, buffer);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){1}, NULL, 0, NULL, &done));
    CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof cells, cells, 0, NULL, NULL));
    /* Children use what the host has released. */
    CL(clReleaseMemObject(buffer));
    CL(clReleaseKernel(kernel));
    clFinish(queue);
    return done;
}

static void ranges_and_local_memory(void) {
    new_device_queue(0, 0);
    run_on_cells(new_kernel(ENQUEUE
                   "kernel void k(global int *p) {"
                   "    int4 scale = (int4)(1, 2, 3, 10); size_t offset[] = {5, 1}, all[] = {6, 2}, one[] = {4, 2};"
                   "    p[0] = ENQUEUE(ndrange_1D(8, 4), ^(local void *memory) {"
                   "        local int *tile = memory; tile[get_local_id(0)] = get_global_id(0) * scale.w;"
                   "        barrier(CLK_LOCAL_MEM_FENCE); p[8 + get_global_id(0)] = tile[3 - get_local_id(0)]; }, 16u);"
                   "    p[1] = ENQUEUE(ndrange_2D(offset, all, one), ^{"
                   "        atomic_add(p + 2, get_global_id(0) * get_global_id(1) * get_local_size(0)); });"
                   "    p[3] = get_kernel_work_group_size(^{});"
                   "    p[4] = get_kernel_sub_group_count_for_ndrange(ndrange_1D(80, 40), ^{});"
                   "    p[5] = ENQUEUE(ndrange_1D(0), ^{ p[6] = 1; }); }"));
    cl_int expected[] = {0, 0, 3 * (26 * 4 + 19 * 2), 1024, 3, 0, 0, 0, 30, 20, 10, 0, 70, 60, 50, 40};
    for (int i = 0; i < 16; i++) REQUIRE_EQUAL(cells[i], expected[i]);
}
TEST_IN_BOTH_TIERS(children_get_their_ranges_captures_and_local_memory, ranges_and_local_memory)

static void events_order(void) {
    new_device_queue(0, 0);
    run_on_cells(new_kernel(ENQUEUE
                   "void note(global int *p, int digit) { *p = *p * 10 + digit; }"
                   "kernel void k(global int *p) {"
                   "    clk_event_t gate = create_user_event(), first, marker;"
                   "    ENQUEUE(ndrange_1D(1), 1, &gate, &first, ^{ note(p, 3); ENQUEUE(ndrange_1D(1), ^{ note(p, 4); }); });"
                   "    enqueue_marker(get_default_queue(), 1, &first, &marker);"
                   "    ENQUEUE(ndrange_1D(1), 1, &marker, NULL, ^{ note(p, 5); });"
                   "    ENQUEUE(ndrange_1D(1), ^{ note(p, 2); set_user_event_status(gate, CL_COMPLETE); release_event(gate); });"
                   "    p[1] = is_valid_event(first) + 2 * is_valid_event(CLK_NULL_EVENT);"
                   "    release_event(first), release_event(marker), note(p, 1); }"));
    REQUIRE_EQUAL(cells[0], 12345);
    REQUIRE_EQUAL(cells[1], 1);
}
TEST_IN_BOTH_TIERS(an_event_waits_for_grandchildren_too, events_order)

TEST(the_checks_and_the_shuffle_accept_ordered_children) {
    setenv("WEFTCL_CHECK", "order,memory,races,uninit,stall", 1);
    setenv("WEFTCL_SHUFFLE", "7", 1);
    FILE *messages = capture_messages();
    open_queue(0);
    events_order();
    REQUIRE_EQUAL(count_in(messages, "weftcl"), 0);
}

TEST(a_chain_of_a_million_children_needs_no_deep_stack) {
    open_queue(0);
    new_device_queue(0, 1024);
    run_on_cells(new_kernel(ENQUEUE "void step(global int *p) { if (++*p < 1000000) ENQUEUE(ndrange_1D(1), ^{ step(p); }); }"
                           "kernel void k(global int *p) { step(p); }"));
    REQUIRE_EQUAL(cells[0], 1000000);
}

/* Tiny children share nodes. These differ in kernel, range and queue, and some have events. */
static void tiny_tree(void) {
    new_device_queue(0, 0);
    cl_command_queue other = CREATE(clCreateCommandQueueWithProperties, context, device,
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0});
    cl_kernel kernel = new_kernel(ENQUEUE
        "void split(global int *p, queue_t other, int depth) {"
        "    atomic_inc(p + depth);"
        "    if (depth < 9) ENQUEUE(ndrange_1D(1), ^{ split(p, other, depth + 1); });"
        "    if (depth < 9) enqueue_kernel(other, 0, ndrange_1D(2), ^{ if (get_global_id(0)) split(p, other, depth + 1); });"
        "    if (depth != 8) return;"
        "    clk_event_t added;"
        "    ENQUEUE(ndrange_1D(3), 0, NULL, &added, ^{ atomic_inc(p + 10); });"
        "    ENQUEUE(ndrange_1D(1), 1, &added, NULL, ^{ atomic_add(p + 11, atomic_add(p + 10, 0) >= 3); });"
        "    release_event(added); }"
        "kernel void k(global int *p, queue_t other) { split(p, other, 0); }");
    SET_ARG(kernel, 1, other);
    run_on_cells(kernel);
    for (int depth = 0; depth < 10; depth++) REQUIRE_EQUAL(cells[depth], 1 << depth);
    REQUIRE(cells[10] == 3 * 256 && cells[11] == 256);
}
TEST_IN_BOTH_TIERS(each_child_of_a_tree_runs_once, tiny_tree)

/* Neighbouring work-items enqueue together, until the queue is nearly full. A child with a loop gets a node of its own. */
static void siblings(void) {
    const char *forms[] = {"-cl-std=CL2.0 -DTIMES=", "-cl-std=CL2.0 -DTIMES=for(int(n)=0;n<p[63];n++)"};
    new_device_queue(0, 7500);
    for (int form = 0; form < 4; form++) {
        memset(cells, 0, sizeof cells);
        cells[63] = 1;
        run_on_cells(new_kernel_with(forms[form % 2], ENQUEUE
            "kernel void k(global int *p) { ENQUEUE(ndrange_1D(60, 60), ^{"
            "    int i = get_global_id(0);"
            "    if (i != 3 && ENQUEUE(ndrange_1D(2), ^{ TIMES atomic_add(p + i, i + 1); })) p[i] = -1; }); }"));
        int refused = 0;
        for (int i = 0; i < 60; i++) {
            refused += cells[i] == -1;
            REQUIRE(cells[i] == -1 || cells[i] == (i == 3 ? 0 : 2 * (i + 1)));
        }
        REQUIRE(refused > 0 && refused < 20);
    }
}
TEST_IN_BOTH_TIERS(siblings_keep_their_own_captures, siblings)

TEST(a_child_that_fails_cancels_its_own_child) {
    setenv("WEFTCL_CHECK", "memory", 1);
    capture_messages();
    open_queue(0);
    new_device_queue(0, 0);
    cl_event done = run_on_cells(new_kernel(ENQUEUE "kernel void k(global int *p) {"
                                           "    ENQUEUE(ndrange_1D(1), ^{ p[64] = 1; ENQUEUE(ndrange_1D(1), ^{ *p = 1; }); }); }"));
    REQUIRE(status_of(done) < 0 && cells[0] == 0);
}

TEST(errors_are_told_apart_only_with_debug_information) {
    const char *source = ENQUEUE
        "kernel void k(global int *p) {"
        "    clk_event_t none = CLK_NULL_EVENT; queue_t no_queue = CLK_NULL_QUEUE;"
        "    p[0] = enqueue_kernel(no_queue, 0, ndrange_1D(1), ^{});"
        "    p[1] = ENQUEUE(ndrange_1D(4096, 4096), ^{});"
        "    p[2] = ENQUEUE(ndrange_1D(1), 1, &none, NULL, ^{});"
        "    p[3] = ENQUEUE(ndrange_1D(1), ^(local void *a){}, 0u);"
        "    p[4] = ENQUEUE(ndrange_1D(1), ^(local void *a){}, 1u << 30);"
        "    for (p[6] = 0; !(p[5] = ENQUEUE(ndrange_1D(1), ^{ atomic_inc(p + 7); })); ) p[6]++; }";
    open_queue(0);
    new_device_queue(0, 16384);
    run_on_cells(new_kernel_with("-cl-std=CL2.0 -g", source));
    cl_int expected[] = {-102, -160, -57, -51, -5, -161};
    for (int i = 0; i < 6; i++) REQUIRE_EQUAL(cells[i], expected[i]);
    REQUIRE(cells[6] > 50 && cells[7] == cells[6]);
    run_on_cells(new_kernel(source));
    for (int i = 0; i < 6; i++) REQUIRE_EQUAL(cells[i], -101);
}

TEST(a_cancelled_child_fails_its_parent) {
    open_queue(0);
    new_device_queue(0, 0);
    const char *endings[] = {"-cl-std=CL3.0 -DEND=set_user_event_status(gate,-1)", "-cl-std=CL3.0 -DEND=release_event(gate)"};
    for (int i = 0; i < 2; i++) {
        cl_event done = run_on_cells(new_kernel_with(endings[i], ENQUEUE "kernel void k(global int *p) {"
                                                                "    clk_event_t gate = create_user_event();"
                                                                "    ENQUEUE(ndrange_1D(1), 1, &gate, NULL, ^{ *p = 1; }); END; }"));
        REQUIRE(status_of(done) < 0 && cells[0] == 0);
    }
}

TEST(times_tell_own_work_from_that_of_children) {
    open_queue(CL_QUEUE_PROFILING_ENABLE);
    new_device_queue(CL_QUEUE_PROFILING_ENABLE, 0);
    cl_event done = run_on_cells(new_kernel(ENQUEUE "kernel void k(global ulong *p) {"
                                           "    clk_event_t child;"
                                           "    ENQUEUE(ndrange_1D(1), 0, NULL, &child, ^{ ENQUEUE(ndrange_1D(1), ^{ p[3] = 1; }); });"
                                           "    capture_event_profiling_info(child, CLK_PROFILING_COMMAND_EXEC_TIME, p);"
                                           "    ENQUEUE(ndrange_1D(1), 1, &child, NULL, ^{ p[2] = p[0] && p[0] < p[1]; });"
                                           "    release_event(child); }"));
    REQUIRE(cells[4] && cells[6]);
    REQUIRE(time_of(done, CL_PROFILING_COMMAND_END) < time_of(done, CL_PROFILING_COMMAND_COMPLETE));
}

static void captured_image(void) {
    new_device_queue(0, 0);
    cl_kernel kernel = new_kernel(ENQUEUE "kernel void k(global int *p, read_only image1d_t row, queue_t queue) {"
                                          "    enqueue_kernel(queue, 0, ndrange_1D(1), ^{ *p = read_imagei(row, 1).x; }); }");
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 2};
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_R, CL_SIGNED_INT32}, &shape,
                          (cl_int[]){5, 6});
    cl_command_queue on_device = QUERY(cl_command_queue, clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE_DEFAULT);
    SET_ARG(kernel, 1, image);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 2, sizeof queue, &queue), CL_INVALID_DEVICE_QUEUE);
    SET_ARG(kernel, 2, on_device);
    run_on_cells(kernel);
    REQUIRE_EQUAL(cells[0], 6);
}
TEST_IN_BOTH_TIERS(a_block_captures_an_image_and_a_queue_is_an_argument, captured_image)

TEST(the_host_cannot_use_a_device_side_queue) {
    open_queue(0);
    cl_command_queue on_device = new_device_queue(0, 4096);
    REQUIRE(new_device_queue(0, 0) == on_device);
    REQUIRE_EQUAL(QUERY(cl_uint, clGetCommandQueueInfo, on_device, CL_QUEUE_SIZE), 4096);
    REQUIRE_EQUAL(clEnqueueMarkerWithWaitList(on_device, 0, NULL, NULL), CL_INVALID_COMMAND_QUEUE);
    REQUIRE_EQUAL(clFinish(on_device), CL_INVALID_COMMAND_QUEUE);
    REQUIRE_EQUAL(clSetDefaultDeviceCommandQueue(context, device, queue), CL_INVALID_COMMAND_QUEUE);
}

MISTAKE(two_children_without_an_event, "order:", "(kernel k_block_invoke, enqueued by #1) writes",
        "(kernel k_block_invoke_2, enqueued by #1) reads", "add the event of #") {
    queue = new_queue(0);
    new_device_queue(0, 0);
    run_on_cells(new_kernel_with(repaired ? "-cl-std=CL3.0 -DWAITS=1,&written" : "-cl-std=CL3.0 -DWAITS=0,NULL",
                        ENQUEUE "kernel void k(global int *p) {"
                                "    clk_event_t written;"
                                "    ENQUEUE(ndrange_1D(1), 0, NULL, &written, ^{ p[0] = 1; });"
                                "    ENQUEUE(ndrange_1D(1), WAITS, NULL, ^{ p[1] = p[0]; });"
                                "    release_event(written); }"));
}
