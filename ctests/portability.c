/* Programs that work here and need not on other drivers, and their repaired twins. */
#include "twins.h"

MISTAKE(event_of_a_queue_that_is_never_flushed, "portability: clFinish needs a command of another queue",
        "#2 (fill buffer, queue 2) waits\n  for #1 (fill buffer, queue 1)\n  call clFlush on queue 1") {
    cl_command_queue first = new_queue(0), second = new_queue(0);
    cl_mem cell = new_cell(0);
    set_cell(second, cell, 2, set_cell(first, cell, 1, NULL));
    if (repaired) CL(clFlush(first));
    CL(clFinish(second));
    CL(clFinish(first));
}

MISTAKE(unflushed_queue_in_the_middle, "portability: a blocking call needs", "call clFlush on queue 2") {
    cl_command_queue first = new_queue(0), second = new_queue(0);
    cl_mem cell = new_cell(0);
    queue = new_queue(0);
    set_cell(queue, cell, 3, set_cell(second, cell, 2, set_cell(first, cell, 1, NULL)));
    CL(clFlush(first));
    if (repaired) CL(clReleaseCommandQueue(second));
    REQUIRE_EQUAL(read_cell(cell), 3);
}

MISTAKE(polling_without_a_flush, "portability: the host polls a command that was never flushed",
        "it is #1 (fill buffer, queue 1)") {
    queue = new_queue(0);
    cl_event done = set_cell(queue, new_cell(0), 1, NULL);
    /* One look is no loop. */
    status_of(done);
    if (repaired) CL(clFlush(queue));
    AWAIT(status_of(done) == CL_COMPLETE);
}

MISTAKE(polling_with_only_one_of_two_queues_flushed, "portability: a host that polls needs", "on queue 1") {
    cl_command_queue first = new_queue(0), second = new_queue(0);
    cl_mem cell = new_cell(0);
    cl_event done = set_cell(second, cell, 2, set_cell(first, cell, 1, NULL));
    if (repaired) CL(clFlush(first));
    AWAIT(!clFlush(second) && status_of(done) == CL_COMPLETE);
}

static atomic_int has_called;

static void CL_CALLBACK fetch(cl_event event, cl_int status, void *cell) {
    (void)event, (void)status;
    static cl_int value;
    CL(clEnqueueReadBuffer(queue, cell, !repaired, 0, sizeof value, &value, 0, NULL, NULL));
    has_called = 1;
}

MISTAKE(blocking_read_in_a_callback, "portability: a callback blocks",
        "a callback of #1 (fill buffer, queue 1) is in a blocking call\n    at fetch (portability.c:47)\n") {
    queue = new_queue(0);
    cl_mem cell = new_cell(0);
    CL(clSetEventCallback(set_cell(queue, cell, 1, NULL), CL_COMPLETE, fetch, cell));
    CL(clFlush(queue));
    AWAIT(has_called);
    CL(clFinish(queue));
}

MISTAKE(maps_for_writing_that_overlap, "portability: two maps for writing overlap",
        "#1 (map buffer, queue 1) is still mapped") {
    queue = new_queue(0);
    cl_mem buffer = new_buffer(256, NULL);
    for (size_t start = 0; start < 200; start += repaired ? 128 : 100)
        CREATE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_WRITE, start, 128, 0, NULL, NULL);
}

static const char *INCREMENT = "kernel void k(global int *cells) { cells[get_global_id(0)]++; }";

MISTAKE(the_hosts_array_is_written_without_a_map, "portability: the host wrote offset 4 of buffer") {
    static cl_int cells[2];
    queue = new_queue(0);
    cl_mem memory = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, sizeof cells, cells);
    cl_kernel kernel = kernel_on(memory, INCREMENT);
    launch(kernel, 2);
    void *mapped = CREATE(clEnqueueMapBuffer, queue, memory, CL_TRUE, repaired ? CL_MAP_WRITE : CL_MAP_READ, 0,
                          sizeof cells, 0, NULL, NULL);
    cells[1] = 5;
    CL(clEnqueueUnmapMemObject(queue, memory, mapped, 0, NULL, NULL));
    launch(kernel, 2);
    CL(clFinish(queue));
}

MISTAKE(two_buffers_use_one_array, "portability: two objects use the same memory of the host") {
    static cl_int cells[8];
    CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, repaired ? 16 : 20, cells);
    CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, 16, cells + 4);
}

MISTAKE(svm_is_unmapped_without_a_map, "portability: SVM is unmapped that was not mapped") {
    queue = new_queue(0);
    void *bytes = clSVMAlloc(context, 0, 4, 0);
    if (repaired) CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, bytes, 4, 0, NULL, NULL));
    CL(clEnqueueSVMUnmap(queue, bytes, 0, NULL, NULL));
}

MISTAKE(a_stored_pointer_is_not_declared, "portability: kernel k follows a stored pointer") {
    queue = new_queue(0);
    void *other = clSVMAlloc(context, 0, 4, 0);
    cl_kernel kernel = kernel_on(new_buffer(sizeof other, &other), "kernel void k(global ulong *at) { *(global int *)*at = 1; }");
    if (repaired) CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof other, &other));
    launch(kernel, 1);
    CL(clFinish(queue));
}

MISTAKE(an_image_is_read_and_written_in_place, "portability: kernel k gets image") {
    queue = new_queue(0);
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 1, .image_height = 1};
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_mem source = CREATE(clCreateImage, context, 0, &format, &shape, NULL);
    cl_mem target = repaired ? CREATE(clCreateImage, context, 0, &format, &shape, NULL) : source;
    cl_kernel kernel = kernel_on(source, "kernel void k(read_only image2d_t a, write_only image2d_t b) {"
                                         "write_imagef(b, (int2)0, read_imagef(a, (int2)0)); }");
    SET_ARG(kernel, 1, target);
    launch(kernel, 1);
    CL(clFinish(queue));
}
