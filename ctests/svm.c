/* Shared virtual memory. */
#include "test.h"

static void *allocate(size_t size) {
    void *memory = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, size, 0);
    REQUIRE(memory);
    return memory;
}

TEST(stored_pointers_reach_svm_and_nothing_else) {
    static cl_int outside = 1;
    open_queue(0);
    cl_int **table = allocate(2 * sizeof *table), *inside = allocate(sizeof *inside);
    table[0] = inside;
    table[1] = &outside;
    cl_kernel kernel =
        new_kernel("typedef struct { global int *target; } Entry;"
                   "kernel void k(global Entry *table) { *table[get_global_id(0)].target = 7; }");
    CL(clSetKernelArgSVMPointer(kernel, 0, table));
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof inside, &inside));
    launch(kernel, 2);
    CL(clFinish(queue));
    REQUIRE(*inside == 7 && outside == 1);
    clSVMFree(context, table);
    size_t one = 1;
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL),
                  CL_INVALID_KERNEL_ARGS);
}

TEST(host_and_kernel_signal_each_other) {
    open_queue(0);
    atomic_int *flag = allocate(sizeof *flag);
    cl_kernel kernel = new_kernel("kernel void k(global atomic_int *flag) {"
                                  "    atomic_store(flag, 1);"
                                  "    while (atomic_load(flag) != 2) {}"
                                  "    atomic_store(flag, 3);"
                                  "}");
    CL(clSetKernelArgSVMPointer(kernel, 0, flag));
    launch(kernel, 1);
    AWAIT(*flag == 1);
    *flag = 2;
    CL(clFinish(queue));
    REQUIRE_EQUAL(*flag, 3);
}

TEST(commands_keep_to_their_allocation) {
    open_queue(0);
    char *memory = allocate(64), copy[65] = "";
    CL(clEnqueueSVMMemFill(queue, memory, "ab", 2, 64, 0, NULL, NULL));
    REQUIRE_EQUAL(clEnqueueSVMMemFill(queue, memory + 2, "ab", 2, 64, 0, NULL, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(clEnqueueSVMMemcpy(queue, CL_TRUE, memory, memory + 4, 8, 0, NULL, NULL),
                  CL_MEM_COPY_OVERLAP);
    CL(clEnqueueSVMMemcpy(queue, CL_FALSE, copy, memory + 59, 5, 0, NULL, NULL));
    CL(clEnqueueSVMFree(queue, 1, (void **)&memory, NULL, NULL, 0, NULL, NULL));
    CL(clFinish(queue));
    REQUIRE(!strcmp(copy, "babab"));
}

TEST(a_pointer_from_malloc_is_refused) {
    open_queue(0);
    cl_kernel kernel = new_kernel("kernel void k(global int *p) { if (p) *p = 5; }");
    void *plain = malloc(sizeof(cl_int));
    CL(clSetKernelArgSVMPointer(kernel, 0, plain));
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL),
                  CL_INVALID_OPERATION);
    REQUIRE_EQUAL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof plain, &plain),
                  CL_INVALID_VALUE);
    CL(clSetKernelArgSVMPointer(kernel, 0, NULL));
    launch(kernel, 1);
    CL(clFinish(queue));
    free(plain);
}

#ifdef __linux__
static long resident_mebibytes(void) {
    long pages;
    FILE *sizes = fopen("/proc/self/statm", "r");
    REQUIRE(fscanf(sizes, "%*d %ld", &pages) == 1 && !fclose(sizes));
    return pages * getpagesize() >> 20;
}

LINUX_TEST(a_free_gives_memory_back_to_the_system) {
    open_device();
    void *memory = memset(allocate(64 << 20), 1, 64 << 20);
    long before = resident_mebibytes();
    clSVMFree(context, memory);
    REQUIRE(before - resident_mebibytes() > 48);
}
#endif

static void follow_a_list_from_malloc(void) {
    struct Node {
        struct Node *next;
        cl_long value;
    } on_stack = {NULL, 20}, *head = malloc(sizeof *head);
    *head = (struct Node){&on_stack, 1};
    cl_kernel kernel = new_kernel("struct Node { global struct Node *next; long value; };"
                                  "kernel void k(global struct Node *n) { for (; n; n = n->next) n->value *= 2; }");
    CL(clSetKernelArgSVMPointer(kernel, 0, head));
    launch(kernel, 1);
    CL(clFinish(queue));
    REQUIRE(head->value == 2 && on_stack.value == 40);
}

static void follow_in_a_tier(int is_native) {
    setenv("WEFTCL_NATIVE", is_native ? "always" : "off", 1);
    setenv("WEFTCL_SYSTEM_SVM", "on", 1);
    open_queue(0);
    REQUIRE(QUERY(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM);
    follow_a_list_from_malloc();
}

TEST(system_svm_reaches_the_heap_and_the_stack) { REQUIRE(!run_child(follow_in_a_tier, 0) && !run_child(follow_in_a_tier, 1)); }

TEST(the_error_for_a_pointer_from_malloc_names_the_setting) {
    setenv("WEFTCL_LOG", "errors", 1);
    FILE *messages = capture_messages();
    open_queue(0);
    cl_kernel kernel = new_kernel("kernel void k(global int *p) { *p = 1; }");
    CL(clSetKernelArgSVMPointer(kernel, 0, malloc(4)));
    REQUIRE_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL), CL_INVALID_OPERATION);
    REQUIRE_EQUAL(count_in(messages, "WEFTCL_SYSTEM_SVM=on"), 1);
}
