/* Addresses that kernels store and follow, and cl_ext_buffer_device_address. */
#include "unified.h"

/* Older headers lack the extension. */
enum { PRIVATE_ADDRESS = 0x5000, DEVICE_ADDRESS = 0x5001, DEVICE_POINTERS = 0x5002 };

#define LARGE (64 << 20)
#define LOOK "kernel void k(global ulong *at) { at[1] = *(global int *)at[0]; }"

static cl_mem new_addressed(cl_mem_flags flags, size_t size, void *host) {
    cl_mem_properties properties[] = {PRIVATE_ADDRESS, CL_TRUE, 0};
    return CREATE(clCreateBufferWithProperties, context, properties, flags, size, host);
}

static cl_ulong address_of(cl_mem buffer) {
    return QUERY(cl_ulong, clGetMemObjectInfo, buffer, DEVICE_ADDRESS);
}

static cl_ulong look_at(cl_ulong address) {
    cl_ulong *at = new_shared(2 * sizeof *at);
    at[0] = address;
    launch(kernel_at(at, LOOK), 1);
    CL(clFinish(queue));
    return at[1];
}

TEST(an_address_works_while_its_buffer_lives) {
    open_queue(0);
    cl_int values[64] = {[33] = 7};
    cl_mem buffer = new_addressed(CL_MEM_COPY_HOST_PTR, sizeof values, values);
    cl_mem part =
        CREATE(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){128, 8});
    cl_ulong address = address_of(part) + 4;
    REQUIRE_EQUAL(address, address_of(buffer) + 132);
    REQUIRE_EQUAL(look_at(address), 7);
    release_buffers(2, (cl_mem[]){part, buffer});
    FILE *messages = capture_messages();
    REQUIRE_EQUAL(look_at(address), 0);
    REQUIRE_EQUAL(count_in(messages, "outside the memory that it may use"), 1);
}

TEST(buffers_in_the_applications_memory_may_overlap) {
    open_queue(0);
    static cl_int values[1024] = {[10] = 1, [1000] = 2};
    cl_mem whole = new_addressed(CL_MEM_USE_HOST_PTR, sizeof values, values);
    cl_mem inner = new_addressed(CL_MEM_USE_HOST_PTR, 64, values + 8);
    REQUIRE(address_of(inner) == (cl_ulong)(values + 8));
    REQUIRE(look_at((cl_ulong)(values + 10)) == 1 && look_at((cl_ulong)(values + 1000)) == 2);
    CL(clReleaseMemObject(whole));
    REQUIRE(look_at((cl_ulong)(values + 10)) == 1 && look_at((cl_ulong)(values + 1000)) == 0);
}

TEST(a_device_address_is_an_argument) {
    open_queue(0);
    cl_int (*set)(cl_kernel, cl_uint, cl_ulong) =
        clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgDevicePointerEXT");
    cl_mem buffer = new_addressed(0, 8, NULL);
    cl_ulong address = address_of(buffer) + 4;
    cl_kernel kernel = new_kernel("kernel void k(global int *p, constant int *q) { p[-1] = 9; }");
    CL(set(kernel, 0, address));
    CL(clSetKernelArg(kernel, 1, sizeof(cl_mem), NULL));
    CL(clSetKernelExecInfo(kernel, DEVICE_POINTERS, sizeof address, &address));
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(buffer), 9);
    REQUIRE_EQUAL(set(kernel, 1, address), CL_INVALID_ARG_INDEX);
    REQUIRE_EQUAL(clGetMemObjectInfo(new_cell(0), DEVICE_ADDRESS, 8, &address, NULL), CL_INVALID_OPERATION);
    cl_mem_properties neither[] = {PRIVATE_ADDRESS, 2, 0};
    REFUSED(CL_INVALID_PROPERTY, clCreateBufferWithProperties, context, neither, 0, 8, NULL);
}

TEST(a_held_launch_reaches_later_memory_and_keeps_only_earlier_memory) {
    open_queue(0);
    cl_int *earlier = new_shared(4), **links = new_shared(4 * sizeof *links);
    cl_kernel kernel =
        kernel_at(links, "kernel void k(global int *global *p) { *p[3] = *p[0] + *p[1] + *p[2]; }");
    cl_event gate = new_gate();
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 1, &gate, NULL));
    cl_int *later = new_shared(8), *passing = new_shared(4);
    links[0] = earlier, links[1] = later, links[2] = passing, links[3] = later + 1;
    *earlier = 3, *later = 4, *passing = 100;
    CL(USM(MemFree)(context, passing));
    CL(USM(MemFree)(context, earlier));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    REQUIRE_EQUAL(later[1], 7);
}

static void release_while_a_kernel_reads(void) {
    open_queue(0);
    cl_mem buffer = new_addressed(0, LARGE, NULL);
    _Atomic cl_ulong *words = new_shared(2 * sizeof *words);
    words[0] = address_of(buffer);
    launch(kernel_at(words, "kernel void k(volatile global ulong *words) {"
                            "    volatile global int *p = (global int *)words[0];"
                            "    for (*p = 1, words[1] = 1; words[1] == 1;) *p += 1;"
                            "    p[1 << 20] = 5; words[1] = p[1 << 20];"
                            "}"),
           1);
    AWAIT(words[1] == 1);
    CL(clReleaseMemObject(buffer));
    usleep(10000);
    words[1] = 2;
    CL(clFinish(queue));
    REQUIRE_EQUAL(words[1], 5);
}

TEST(memory_released_under_the_interpreter_outlives_the_launch) {
    setenv("WEFTCL_NATIVE", "off", 1);
    release_while_a_kernel_reads();
}

TEST(memory_released_under_native_code_outlives_the_launch) {
    setenv("WEFTCL_NATIVE", "always", 1);
    release_while_a_kernel_reads();
}

#ifdef __linux__
LINUX_TEST(pending_launches_keep_no_list_of_allocations) {
    open_queue(0);
    cl_ulong *at = new_shared(2 * sizeof *at);
    at[0] = (cl_ulong)at;
    cl_kernel kernel = kernel_at(at, LOOK);
    cl_event gate = new_gate();
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 1, &gate, NULL));
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    for (int i = 0; i < 5000; i++) new_shared(64), launch(kernel, 1);
    getrusage(RUSAGE_SELF, &after);
    REQUIRE(after.ru_maxrss - before.ru_maxrss < 64 << 10);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
}
#endif
