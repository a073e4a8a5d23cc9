/* Bad arguments get the specification's error codes, and an explanation. */
#include "test.h"

TEST(released_and_wrong_handles_are_refused) {
    open_queue(0);
    cl_mem cell = new_cell(1);
    REQUIRE_EQUAL(clFinish((cl_command_queue)cell), CL_INVALID_COMMAND_QUEUE);
    REQUIRE_EQUAL(clRetainMemObject((cl_mem)queue), CL_INVALID_MEM_OBJECT);
    CL(clReleaseMemObject(cell));
    for (int i = 0; i < 1000; i++) new_cell(i);
    REQUIRE_EQUAL(clReleaseMemObject(cell), CL_INVALID_MEM_OBJECT);

    cl_int value;
    cl_mem bad[] = {NULL, cell, (cl_mem)&value, (cl_mem)8, (cl_mem)((char *)new_cell(1) + 8)};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        REQUIRE_EQUAL(clEnqueueReadBuffer(queue, bad[i], CL_TRUE, 0, 4, &value, 0, NULL, NULL),
                      CL_INVALID_MEM_OBJECT);
}

TEST(one_release_too_many_frees_nothing_in_use) {
    open_queue(0);
    cl_mem cell = new_cell(7);
    cl_event gate = new_gate();
    cl_int value = 0;
    CL(clEnqueueReadBuffer(queue, cell, CL_FALSE, 0, 4, &value, 1, &gate, NULL));
    CL(clReleaseMemObject(cell));
    REQUIRE_EQUAL(clReleaseMemObject(cell), CL_INVALID_MEM_OBJECT);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    REQUIRE_EQUAL(value, 7);
}

TEST(a_released_context_is_reachable_through_its_queue) {
    open_queue(0);
    CL(clReleaseContext(context));
    context = QUERY(cl_context, clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
    CL(clRetainContext(context));
    CL(clReleaseCommandQueue(queue));
    queue = new_queue(0);
    REQUIRE_EQUAL(read_cell(new_cell(3)), 3);
}

TEST(sizes_offsets_and_lists_are_checked) {
    open_queue(0);
    char bytes[64];
    cl_mem buffer = new_buffer(sizeof bytes, NULL);
    cl_event none = NULL;
    REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, 0, NULL);
    REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, SIZE_MAX, NULL);
    REFUSED(CL_INVALID_HOST_PTR, clCreateBuffer, context, CL_MEM_USE_HOST_PTR, 4, NULL);
    REFUSED(CL_INVALID_VALUE, clCreateBuffer, context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, NULL);
    REQUIRE_EQUAL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 1, 64, bytes, 0, NULL, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, SIZE_MAX, 2, bytes, 0, NULL, NULL),
                  CL_INVALID_VALUE);
    REQUIRE_EQUAL(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 8, 16, 0, NULL, NULL), CL_MEM_COPY_OVERLAP);
    REQUIRE_EQUAL(clEnqueueFillBuffer(queue, buffer, bytes, 3, 0, 6, 0, NULL, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(clEnqueueMarkerWithWaitList(queue, 1, NULL, NULL), CL_INVALID_EVENT_WAIT_LIST);
    REQUIRE_EQUAL(clEnqueueMarkerWithWaitList(queue, 1, &none, NULL), CL_INVALID_EVENT_WAIT_LIST);
    REQUIRE_EQUAL(clGetDeviceInfo(device, CL_DEVICE_NAME, 2, bytes, NULL), CL_INVALID_VALUE);

    size_t zero[3] = {0}, huge[3] = {1, SIZE_MAX, SIZE_MAX};
    REQUIRE_EQUAL(
        clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero, zero, huge, 0, 0, 0, 0, bytes, 0, NULL, NULL),
        CL_INVALID_VALUE);
}

TEST(launches_are_checked) {
    open_queue(0);
    cl_kernel kernel = new_kernel("kernel void k(global int *out, local int *scratch) { out[0] = 1; }");
    cl_mem cell = new_cell(0);
    size_t one = 1, zero = 0, many[] = {1024, 1024};
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL),
                  CL_INVALID_KERNEL_ARGS);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 2, sizeof cell, &cell), CL_INVALID_ARG_INDEX);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 0, 4, &cell), CL_INVALID_ARG_SIZE);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 1, 4, &cell), CL_INVALID_ARG_VALUE);
    SET_ARG(kernel, 0, cell);
    CL(clSetKernelArg(kernel, 1, SIZE_MAX, NULL));
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL),
                  CL_OUT_OF_RESOURCES);
    CL(clSetKernelArg(kernel, 1, 4, NULL));
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 4, NULL, many, NULL, 0, NULL, NULL),
                  CL_INVALID_WORK_DIMENSION);
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, many, many, 0, NULL, NULL),
                  CL_INVALID_WORK_GROUP_SIZE);
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &zero, 0, NULL, NULL),
                  CL_INVALID_WORK_GROUP_SIZE);
    launch(kernel, 0);
    REQUIRE_EQUAL(read_cell(cell), 0);
    CL(clReleaseMemObject(cell));
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL),
                  CL_INVALID_KERNEL_ARGS);
}

TEST(absent_features_say_so) {
    setenv("WEFTCL_PROFILE", "minimal", 1);
    open_queue(0);
    cl_queue_properties on_device[] = {CL_QUEUE_PROPERTIES,
                                       CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    REFUSED(CL_INVALID_OPERATION, clCreatePipe, context, 0, 4, 4, NULL);
    REFUSED(CL_INVALID_QUEUE_PROPERTIES, clCreateCommandQueueWithProperties, context, device, on_device);
    REQUIRE_EQUAL(clSetDefaultDeviceCommandQueue(context, device, queue), CL_INVALID_OPERATION);
}

static void CL_CALLBACK keep_message(const char *message, const void *details, size_t size, void *kept) {
    (void)details, (void)size;
    snprintf(kept, 256, "%s", message);
}

TEST(the_context_callback_hears_why) {
    char message[256] = "";
    open_device();
    context = CREATE(clCreateContext, NULL, 1, &device, keep_message, message);
    cl_buffer_region region = {72, 8};
    REFUSED(CL_MISALIGNED_SUB_BUFFER_OFFSET, clCreateSubBuffer, new_buffer(256, NULL), 0,
            CL_BUFFER_CREATE_TYPE_REGION, &region);
    REQUIRE(strstr(message, "clCreateSubBuffer") && strstr(message, "72"));
}
