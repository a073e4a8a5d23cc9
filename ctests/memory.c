/* Buffers, sub-buffers, maps and destructor callbacks. */
#include "test.h"

TEST(large_fills_and_copies_reach_every_byte) {
    enum { SIZE = 5 << 20, MARGIN = 32 };
    static unsigned char pattern[32], result[SIZE];
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = i + 1;
    open_queue(0);
    cl_mem source = new_buffer(SIZE, result), target = new_buffer(SIZE, result);
    CL(clEnqueueFillBuffer(queue, source, pattern, sizeof pattern, MARGIN, SIZE - 2 * MARGIN, 0, NULL, NULL));
    CL(clEnqueueCopyBuffer(queue, source, target, 0, 0, SIZE, 0, NULL, NULL));
    CL(clEnqueueReadBuffer(queue, target, CL_TRUE, 0, SIZE, result, 0, NULL, NULL));
    for (size_t i = 0; i < SIZE; i++)
        REQUIRE_EQUAL(result[i], i < MARGIN || i >= SIZE - MARGIN ? 0 : i % 32 + 1);
}

TEST(rectangles_keep_their_pitches) {
    static unsigned char source[20][100][300], result[18][90][251];
    for (size_t i = 0; i < sizeof source; i++) ((unsigned char *)source)[i] = i * 7 % 253;
    open_queue(0);
    cl_mem buffer = new_buffer(sizeof source, source);
    size_t origin[] = {9, 5, 2}, zero[3] = {0}, region[] = {251, 90, 18};
    CL(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, zero, region, 300, 30000, 0, 0, result, 0,
                               NULL, NULL));
    for (int z = 0; z < 18; z++)
        for (int y = 0; y < 90; y++) REQUIRE(!memcmp(result[z][y], &source[z + 2][y + 5][9], 251));
}

TEST(maps_do_not_copy) {
    static char host[512];
    open_queue(0);
    cl_mem parent =
        CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR | CL_MEM_HOST_READ_ONLY, sizeof host, host);
    cl_buffer_region region = {128, 256};
    cl_mem part = CREATE(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    REFUSED(CL_INVALID_OPERATION, clEnqueueMapBuffer, queue, part, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, NULL,
            NULL);
    char *mapped = CREATE(clEnqueueMapBuffer, queue, part, CL_TRUE, CL_MAP_READ, 8, 16, 0, NULL, NULL);
    REQUIRE(mapped == host + 136);
    REQUIRE_EQUAL(QUERY(cl_uint, clGetMemObjectInfo, part, CL_MEM_MAP_COUNT), 1);
    CL(clEnqueueUnmapMemObject(queue, part, mapped, 0, NULL, NULL));
    REQUIRE_EQUAL(clEnqueueUnmapMemObject(queue, part, mapped, 0, NULL, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(clEnqueueCopyBuffer(queue, parent, part, 130, 0, 8, 0, NULL, NULL), CL_MEM_COPY_OVERLAP);
}

static atomic_int digits;

static void CL_CALLBACK add_digit(cl_mem memory, void *digit) {
    (void)memory;
    digits = digits * 10 + (size_t)digit;
}

static void CL_CALLBACK context_ended(cl_context ended, void *digit) {
    (void)ended;
    add_digit(NULL, digit);
}

TEST(destructors_run_newest_first_after_the_last_use) {
    open_queue(0);
    cl_mem cell = new_cell(0);
    CL(clSetMemObjectDestructorCallback(cell, add_digit, (void *)1));
    CL(clSetMemObjectDestructorCallback(cell, add_digit, (void *)2));
    CL(clSetContextDestructorCallback(context, context_ended, (void *)3));
    cl_event gate = new_gate();
    CL(clReleaseEvent(set_cell(queue, cell, 1, gate)));
    CL(clReleaseMemObject(cell));
    CL(clReleaseContext(context));
    REQUIRE_EQUAL(digits, 0);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    AWAIT(digits == 21);
    CL(clReleaseEvent(gate));
    CL(clReleaseCommandQueue(queue));
    AWAIT(digits == 213);
}

typedef struct {
    cl_int *cell, addend;
} Addition;

static void add(void *block) {
    Addition *addition = block;
    *addition->cell += addition->addend;
}

TEST(a_native_kernel_gets_a_copy_of_its_arguments) {
    open_queue(0);
    cl_mem cell = new_cell(40);
    cl_event gate = new_gate();
    Addition addition = {NULL, 2};
    const void *location = &addition.cell;
    CL(clEnqueueNativeKernel(queue, add, &addition, sizeof addition, 1, &cell, &location, 1, &gate, NULL));
    addition.addend = 9;
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(read_cell(cell), 42);
}

TEST(nothing_writes_to_an_immutable_buffer) {
    const cl_mem_flags immutable = 1 << 6; /* Older headers lack CL_MEM_IMMUTABLE_EXT. */
    open_queue(0);
    cl_int value = 7;
    REFUSED(CL_INVALID_VALUE, clCreateBuffer, context, immutable, sizeof value, NULL);
    cl_mem cell = CREATE(clCreateBuffer, context, immutable | CL_MEM_COPY_HOST_PTR, sizeof value, &value);
    cl_buffer_region all = {0, sizeof value};
    REFUSED(CL_INVALID_VALUE, clCreateSubBuffer, cell, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &all);
    cl_mem part = CREATE(clCreateSubBuffer, cell, 0, CL_BUFFER_CREATE_TYPE_REGION, &all);

    REQUIRE_EQUAL(clEnqueueFillBuffer(queue, part, &value, 4, 0, 4, 0, NULL, NULL), CL_INVALID_OPERATION);
    REQUIRE_EQUAL(clEnqueueCopyBuffer(queue, new_cell(1), cell, 0, 0, 4, 0, NULL, NULL), CL_INVALID_OPERATION);
    REFUSED(CL_INVALID_OPERATION, clEnqueueMapBuffer, queue, cell, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, NULL, NULL);
    cl_kernel kernel = new_kernel("kernel void k(global int *cell) { *cell = 1; }");
    REQUIRE_EQUAL(clSetKernelArg(kernel, 0, sizeof part, &part), CL_INVALID_ARG_VALUE);
    kernel = new_kernel("kernel void k(global const int *cell) { *(global int *)cell = 1; }");
    SET_ARG(kernel, 0, part);
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(cell), 7);
}
