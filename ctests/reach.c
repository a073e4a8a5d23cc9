/* Pointers that leave the object that they were given for, and still lead somewhere. */
#include "twins.h"
#include "unified.h"

enum { CELLS = 1024 };

static cl_mem part_of(cl_mem whole, cl_mem_flags flags, size_t first, size_t count) {
    cl_buffer_region region = {first * sizeof(cl_int), count * sizeof(cl_int)};
    return CREATE(clCreateSubBuffer, whole, flags, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

static cl_int *counting(cl_int *cells) {
    for (int i = 0; i < CELLS; i++) cells[i] = i;
    return cells;
}

static void declare_indirect_access(cl_kernel kernel) {
    cl_bool yes = CL_TRUE;
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, sizeof yes, &yes));
}

static void parent(void) {
    cl_int cells[CELLS];
    cl_mem whole = new_buffer(sizeof cells, counting(cells));
    /* The vector straddles the part's end, and the last store is outside the parent too. */
    cl_kernel kernel = kernel_on(part_of(whole, 0, 512, 32),
                                 "kernel void k(global int *part) {"
                                 "  int i = get_global_id(0);"
                                 "  part[100 + i] = part[i - 500];"
                                 "  atomic_add(part - 512, 2);"
                                 "  if (i == 0) vstore4(vload4(0, part + 510), 0, part + 30), part[512] = 1;"
                                 "}");
    FILE *messages = capture_messages();
    launch(kernel, 64);
    CL(clEnqueueReadBuffer(queue, whole, CL_TRUE, 0, sizeof cells, cells, 0, NULL, NULL));
    for (int i = 0; i < 64; i++) REQUIRE_EQUAL(cells[612 + i], 12 + i);
    REQUIRE(cells[0] == 128 && cells[542] == 1022 && cells[543] == 1023 && cells[544] == 0 && cells[545] == 0);
    REQUIRE_EQUAL(count_in(messages, "warning"), 2);
}
TEST_IN_BOTH_TIERS(a_sub_buffer_reaches_its_parent_and_no_further, parent)

TEST(a_read_only_part_of_the_hosts_memory_writes_nowhere) {
    open_queue(0);
    static cl_int cells[CELLS] __attribute__((aligned(128)));
    cl_mem whole = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, sizeof cells, cells);
    launch(kernel_on(part_of(whole, CL_MEM_READ_ONLY, 32, 32), "kernel void k(global int *p) { p[get_global_id(0)] = 1; }"), 64);
    CL(clFinish(queue));
    for (int i = 0; i < CELLS; i++) REQUIRE_EQUAL(cells[i], 0);
}

/* Code that took `a` and `b` for distinct would keep `*b` in a register. */
static const char *aliasing = "kernel void k(global int *a, global int *b, long distance, int trips) {"
                              "  for (int i = 0; i < trips; i++) { b[0] += 1; a[distance] *= 2; }"
                              "}";

static void siblings(void) {
    cl_int cells[CELLS] = {0}, trips = 5;
    cl_mem whole = new_buffer(sizeof cells, cells), second = part_of(whole, 0, 64, 32);
    cl_kernel kernel = kernel_on(part_of(whole, 0, 0, 32), aliasing);
    cl_long distance = 64;
    SET_ARG(kernel, 1, second);
    SET_ARG(kernel, 2, distance);
    SET_ARG(kernel, 3, trips);
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(second), 62);
}
TEST_IN_BOTH_TIERS(a_write_through_one_sub_buffer_shows_in_another, siblings)

static void offsets(void) {
    cl_int *a = new_shared(sizeof *a), *b = new_shared(sizeof *b), trips = 5;
    cl_kernel kernel = kernel_at(a, aliasing);
    cl_long distance = ((intptr_t)b - (intptr_t)a) / (intptr_t)sizeof *a;
    CL(USM(SetKernelArgMemPointer)(kernel, 1, b));
    SET_ARG(kernel, 2, distance);
    SET_ARG(kernel, 3, trips);
    launch(kernel, 1);
    CL(clFinish(queue));
    REQUIRE(*a == 0 && *b == 62);
}
TEST_IN_BOTH_TIERS(a_unified_pointer_leads_to_another_allocation_by_an_offset, offsets)

static void outside(void) {
    FILE *messages = capture_messages();
    cl_kernel kernel = new_kernel("kernel void k(global int *p, int first) { p[first + (int)get_global_id(0)] += 7; }");
    cl_int *arrays[8], shifts[] = {1, -CELLS, CELLS + 100, 1 << 28};
    for (int i = 0; i < 8; i++) arrays[i] = counting(new_shared(CELLS * sizeof(cl_int)));
    for (int i = 0; i < 8; i++) {
        CL(USM(SetKernelArgMemPointer)(kernel, 0, (void *)((intptr_t)arrays[i] - 4 * (intptr_t)shifts[i % 4])));
        SET_ARG(kernel, 1, shifts[i % 4]);
        launch(kernel, CELLS);
    }
    CL(clFinish(queue));
    for (int i = 0; i < 8 * CELLS; i++) REQUIRE_EQUAL(arrays[i / CELLS][i % CELLS], i % CELLS + 7);
    REQUIRE_EQUAL(count_in(messages, "weftcl"), 0);
}
TEST_IN_BOTH_TIERS(a_unified_pointer_may_lie_before_its_allocation_or_at_its_end, outside)

TEST(a_launch_keeps_a_freed_allocation_that_an_offset_leads_to) {
    open_queue(0);
    cl_int *result = new_shared(sizeof *result), *input = counting(new_shared(CELLS * sizeof *input));
    cl_kernel kernel = kernel_at(result, "kernel void k(global int *p, long distance) { *p = p[distance + 9]; }");
    cl_long distance = ((intptr_t)input - (intptr_t)result) / (intptr_t)sizeof *input;
    SET_ARG(kernel, 1, distance);
    cl_event gate = new_gate();
    run(queue, kernel, 0, 1, gate);
    CL(USM(MemBlockingFree)(context, input));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    REQUIRE_EQUAL(*result, 9);
}

TEST(an_svm_pointer_leads_only_to_allocations_once_some_are_declared) {
    open_queue(0);
    cl_int *cells[2];
    for (int i = 0; i < 2; i++) *(cells[i] = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 4, 0)) = 0;
    cl_kernel kernel = new_kernel("kernel void k(global int *p, long distance) { p[distance] += 1; }");
    cl_long distance = ((intptr_t)cells[1] - (intptr_t)cells[0]) / (intptr_t)sizeof(cl_int);
    CL(clSetKernelArgSVMPointer(kernel, 0, cells[0]));
    SET_ARG(kernel, 1, distance);
    for (int is_declared = 0; is_declared < 2; is_declared++) {
        if (is_declared) CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof *cells, &cells[1]));
        launch(kernel, 1);
        CL(clFinish(queue));
        REQUIRE_EQUAL(*cells[1], is_declared);
    }
}

MISTAKE(read_from_the_parent, "memory: kernel k", "reads 4 bytes at offset -4 of argument 0 p (128 bytes)",
        "in the parent of that sub-buffer") {
    queue = new_queue(0);
    cl_int cells[CELLS];
    cl_kernel kernel = kernel_on(part_of(new_buffer(sizeof cells, counting(cells)), 0, 32, 32),
                                 "kernel void k(global int *p) { p[5] = p[(int)get_global_id(0) - 1]; }");
    run(queue, kernel, repaired, 1, NULL);
    REQUIRE_EQUAL(clFinish(queue), repaired ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
}

MISTAKE(allocation_that_is_not_declared, "memory: kernel k", "that clSetKernelExecInfo has not declared") {
    queue = new_queue(0);
    cl_int *cell = new_shared(sizeof *cell);
    cl_kernel kernel = kernel_at(cell - 1, "kernel void k(global int *p) { p[1] = 3; }");
    if (repaired) declare_indirect_access(kernel);
    launch(kernel, 1);
    REQUIRE_EQUAL(clFinish(queue), repaired ? CL_SUCCESS : CL_OUT_OF_RESOURCES);
    REQUIRE_EQUAL(*cell, 3);
}

MISTAKE(race_in_another_allocation, "races: kernel k") {
    queue = new_queue(0);
    cl_kernel kernel = kernel_at((cl_int *)new_shared(4) - 1, "kernel void k(global int *p) { p[1] = get_global_id(0); }");
    declare_indirect_access(kernel);
    launch(kernel, repaired ? 1 : 2);
    CL(clFinish(queue));
}

MISTAKE(missing_event_for_another_allocation, "order:", "bytes 0..256 of unified allocation 1") {
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_int *cells = new_shared(256);
    cl_kernel kernel = kernel_at(cells - 1, "kernel void k(global int *p) { p[1 + (get_global_id(0) ^ 5)] = 1; }");
    declare_indirect_access(kernel);
    cl_event written = run(queue, kernel, 0, 64, NULL);
    CL(USM(EnqueueMemFill)(queue, cells, "", 1, 256, repaired, repaired ? &written : NULL, NULL));
    CL(clFinish(queue));
}

/* The second launch reads backwards through a pointer to another allocation, so it must not follow the first closely. */
static void chain(void) {
    enum { COUNT = 1 << 21 };
    cl_int *cells = CREATE(USM(DeviceMemAlloc), context, device, NULL, COUNT * sizeof *cells, 0), *other = new_shared(4);
    cl_int *copy = CREATE(USM(DeviceMemAlloc), context, device, NULL, COUNT * sizeof *copy, 0), *got = malloc(COUNT * 4);
    cl_kernel fill = kernel_at(cells, "kernel void k(global int *p, int value) { p[get_global_id(0)] = value; }");
    cl_kernel reverse = kernel_at(other, "kernel void k(global int *p, long last, global int *copy) {"
                                         "  copy[get_global_id(0)] = p[last - get_global_id(0)]; }");
    cl_long last = ((intptr_t)cells - (intptr_t)other) / 4 + COUNT - 1;
    SET_ARG(reverse, 1, last);
    CL(USM(SetKernelArgMemPointer)(reverse, 2, copy));
    for (cl_int round = 1; round < 5; round++) {
        cl_event gate = new_gate();
        SET_ARG(fill, 1, round);
        run(queue, fill, 0, COUNT, gate);
        launch(reverse, COUNT);
        CL(clSetUserEventStatus(gate, CL_COMPLETE));
        CL(USM(EnqueueMemcpy)(queue, CL_TRUE, got, copy, COUNT * sizeof *got, 0, NULL, NULL));
        for (int i = 0; i < COUNT; i++) REQUIRE_EQUAL(got[i], round);
    }
    free(got);
}
TEST_IN_BOTH_TIERS(a_chain_sees_where_an_offset_leads, chain)
