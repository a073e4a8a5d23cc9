/* cl_intel_unified_shared_memory, from its text. */
#include "unified.h"
#include <pthread.h>

#define INFO(type, pointer, name) \
    QUERY(type, USM(GetMemAllocInfo), context, pointer, CL_MEM_ALLOC_##name##_INTEL)
#define FLAGS(flags) ((cl_mem_properties_intel[]){CL_MEM_ALLOC_FLAGS_INTEL, flags, 0})
#define ON_HOST CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL
#define ON_DEVICE CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL
#define INCREMENT "kernel void k(global int *p) { if (p) *p += 1; }"
#define FOLLOW "kernel void k(global int *global *link) { **link += 1; }"

static cl_event launch_after(cl_command_queue on, cl_kernel kernel, cl_event gate) {
    cl_event done;
    CL(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){1}, NULL, 1, &gate, &done));
    return done;
}

static cl_command_type type_of(cl_event event) {
    return QUERY(cl_command_type, clGetEventInfo, event, CL_EVENT_COMMAND_TYPE);
}

TEST(the_device_has_all_kinds_but_system_memory) {
    open_device();
    for (cl_uint name = CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL;
         name < CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL; name++)
        REQUIRE_EQUAL(QUERY(cl_bitfield, clGetDeviceInfo, device, name), 15);
    REQUIRE_EQUAL(QUERY(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL),
                  0);
}

TEST(an_allocation_tells_what_it_is_from_any_of_its_bytes) {
    open_device();
    char *host = CREATE(USM(HostMemAlloc), context, FLAGS(CL_MEM_ALLOC_WRITE_COMBINED_INTEL), 100, 0);
    char *own = CREATE(USM(DeviceMemAlloc), context, device, NULL, 200, 4096);
    char *shared = CREATE(USM(SharedMemAlloc), context, NULL, FLAGS(ON_HOST), 300, 1);
    REQUIRE_EQUAL(INFO(cl_uint, host + 99, TYPE), CL_MEM_TYPE_HOST_INTEL);
    REQUIRE_EQUAL(INFO(cl_uint, own, TYPE), CL_MEM_TYPE_DEVICE_INTEL);
    REQUIRE_EQUAL(INFO(cl_uint, shared, TYPE), CL_MEM_TYPE_SHARED_INTEL);
    REQUIRE(INFO(char *, own + 199, BASE_PTR) == own && INFO(size_t, own + 7, SIZE) == 200);
    REQUIRE(INFO(cl_device_id, own, DEVICE) == device);
    REQUIRE(!INFO(cl_device_id, host, DEVICE) && !INFO(cl_device_id, shared, DEVICE));
    REQUIRE(INFO(cl_bitfield, shared, FLAGS) == ON_HOST && INFO(cl_bitfield, own, FLAGS) == 0);
    REQUIRE((size_t)host % 128 == 0 && (size_t)own % 4096 == 0);

    void *svm = clSVMAlloc(context, 0, 64, 0);
    CL(USM(MemFree)(context, shared));
    void *unknown[] = {NULL, &host, host + 100, svm, shared};
    for (int i = 0; i < 5; i++) {
        REQUIRE_EQUAL(INFO(cl_uint, unknown[i], TYPE), CL_MEM_TYPE_UNKNOWN_INTEL);
        REQUIRE(!INFO(void *, unknown[i], BASE_PTR) && !INFO(size_t, unknown[i], SIZE));
        REQUIRE(!INFO(cl_device_id, unknown[i], DEVICE) && !INFO(cl_bitfield, unknown[i], FLAGS));
    }
    size_t size;
    REQUIRE_EQUAL(USM(GetMemAllocInfo)(context, own, CL_MEM_ALLOC_SIZE_INTEL, 4, &size, NULL),
                  CL_INVALID_VALUE);
    REQUIRE_EQUAL(USM(GetMemAllocInfo)(context, own, CL_MEM_SIZE, 8, &size, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(USM(GetMemAllocInfo)(NULL, own, CL_MEM_ALLOC_SIZE_INTEL, 8, &size, NULL),
                  CL_INVALID_CONTEXT);
}

TEST(bad_allocations_and_frees_are_refused) {
    cl_device_id halves[2];
    open_halves(halves);
    cl_device_id whole = QUERY(cl_device_id, clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE);
    cl_ulong most = QUERY(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    cl_mem_properties_intel twice[] = {CL_MEM_ALLOC_FLAGS_INTEL, 0, CL_MEM_ALLOC_FLAGS_INTEL, 0, 0};
    cl_mem_properties_intel unknown[] = {1, 0, 0};
    REFUSED(CL_INVALID_CONTEXT, USM(HostMemAlloc), NULL, NULL, 4, 0);
    REFUSED(CL_INVALID_DEVICE, USM(DeviceMemAlloc), context, NULL, NULL, 4, 0);
    REFUSED(CL_INVALID_DEVICE, USM(SharedMemAlloc), context, whole, NULL, 4, 0);
    REFUSED(CL_INVALID_VALUE, USM(HostMemAlloc), context, NULL, 4, 3);
    REFUSED(CL_INVALID_VALUE, USM(HostMemAlloc), context, NULL, 4, 8192);
    REFUSED(CL_INVALID_BUFFER_SIZE, USM(HostMemAlloc), context, NULL, 0, 0);
    REFUSED(CL_INVALID_BUFFER_SIZE, USM(DeviceMemAlloc), context, device, NULL, most + 1, 0);
    REFUSED(CL_INVALID_PROPERTY, USM(HostMemAlloc), context, twice, 4, 0);
    REFUSED(CL_INVALID_PROPERTY, USM(HostMemAlloc), context, unknown, 4, 0);
    REFUSED(CL_INVALID_PROPERTY, USM(HostMemAlloc), context, FLAGS(8), 4, 0);
    REFUSED(CL_INVALID_PROPERTY, USM(HostMemAlloc), context, FLAGS(ON_HOST), 4, 0);
    REFUSED(CL_INVALID_PROPERTY, USM(DeviceMemAlloc), context, device, FLAGS(ON_DEVICE), 4, 0);
    REFUSED(CL_INVALID_PROPERTY, USM(SharedMemAlloc), context, device, FLAGS(ON_HOST | ON_DEVICE), 4, 0);

    clMemFreeINTEL_fn frees[] = {USM(MemFree), USM(MemBlockingFree)};
    for (int i = 0; i < 2; i++) {
        char *memory = new_shared(8);
        CL(frees[i](context, NULL));
        REQUIRE_EQUAL(frees[i](NULL, NULL), CL_INVALID_CONTEXT);
        REQUIRE_EQUAL(frees[i](context, memory + 1), CL_INVALID_VALUE);
        REQUIRE_EQUAL(frees[i](context, clSVMAlloc(context, 0, 8, 0)), CL_INVALID_VALUE);
        clSVMFree(context, memory);
        CL(frees[i](context, memory));
        REQUIRE_EQUAL(frees[i](context, memory), CL_INVALID_VALUE);
    }
}

TEST(commands_fill_copy_migrate_and_advise) {
    open_queue(0);
    char *memory = CREATE(USM(DeviceMemAlloc), context, device, NULL, 64, 0), copy[7] = "";
    cl_event done[4];
    CL(USM(EnqueueMemFill)(queue, memory, "ab", 2, 64, 0, NULL, &done[0]));
    CL(USM(EnqueueMemset)(queue, memory + 62, 'c', 1, 0, NULL, NULL));
    CL(USM(EnqueueMigrateMem)(queue, memory, 64, 0, 0, NULL, &done[1]));
    CL(USM(EnqueueMemAdvise)(queue, memory, 64, 0, 0, NULL, &done[2]));
    CL(USM(EnqueueMemcpy)(queue, CL_TRUE, copy, memory + 58, 6, 3, done, &done[3]));
    REQUIRE(!strcmp(copy, "ababcb"));
    REQUIRE(type_of(done[0]) == CL_COMMAND_MEMFILL_INTEL && type_of(done[1]) == CL_COMMAND_MIGRATEMEM_INTEL);
    REQUIRE(type_of(done[2]) == CL_COMMAND_MEMADVISE_INTEL && type_of(done[3]) == CL_COMMAND_MEMCPY_INTEL);
}

TEST(bad_commands_are_refused) {
    open_queue(0);
    char *memory = new_shared(512), pattern[256] = "";
    struct {
        char *target, *pattern;
        size_t pattern_size, size;
    } fills[] = {
        {NULL, pattern, 4, 4},   {memory + 2, pattern, 4, 4}, {memory, NULL, 4, 4},
        {memory, pattern, 0, 4}, {memory, pattern, 3, 6},     {memory, pattern, 256, 256},
        {memory, pattern, 4, 6}, {memory, pattern, 4, 516},
    };
    for (int i = 0; i < 8; i++) {
        REQUIRE_EQUAL(USM(EnqueueMemFill)(queue, fills[i].target, fills[i].pattern, fills[i].pattern_size,
                                          fills[i].size, 0, NULL, NULL),
                      CL_INVALID_VALUE);
    }
    clEnqueueMemcpyINTEL_fn copy = USM(EnqueueMemcpy);
    REQUIRE_EQUAL(copy(NULL, CL_TRUE, memory, pattern, 4, 0, NULL, NULL), CL_INVALID_COMMAND_QUEUE);
    REQUIRE_EQUAL(copy(queue, CL_TRUE, NULL, memory, 4, 0, NULL, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(copy(queue, CL_TRUE, memory, NULL, 4, 0, NULL, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(copy(queue, CL_TRUE, memory + 510, pattern, 4, 0, NULL, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(copy(queue, CL_TRUE, memory, memory + 3, 4, 0, NULL, NULL), CL_MEM_COPY_OVERLAP);
    REQUIRE_EQUAL(copy(queue, CL_TRUE, memory, pattern, 4, 1, NULL, NULL), CL_INVALID_EVENT_WAIT_LIST);
    cl_event failed = new_gate();
    CL(clSetUserEventStatus(failed, -1));
    REQUIRE_EQUAL(copy(queue, CL_TRUE, memory, pattern, 4, 1, &failed, NULL),
                  CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    REQUIRE_EQUAL(USM(EnqueueMigrateMem)(queue, memory, 4, 4, 0, NULL, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(USM(EnqueueMemAdvise)(queue, memory, 4, 0x4208, 0, NULL, NULL), CL_INVALID_VALUE);
}

TEST(any_pointer_is_an_argument_and_only_allocations_are_reached) {
    open_queue(0);
    cl_int *cells = new_shared(2 * sizeof *cells), outside = 5;
    cl_kernel kernel = kernel_at(cells + 1, INCREMENT);
    FILE *messages = capture_messages();
    void *pointers[] = {cells + 1, NULL, &outside, cells + 2};
    for (int i = 0; i < 4; i++) {
        CL(USM(SetKernelArgMemPointer)(kernel, 0, pointers[i]));
        launch(kernel, 1);
    }
    CL(clFinish(queue));
    REQUIRE(cells[0] == 0 && cells[1] == 1 && outside == 5);
    /* The stray writes are all in one place. */
    REQUIRE_EQUAL(count_in(messages, "writes 4 bytes"), 1);

    REQUIRE_EQUAL(USM(SetKernelArgMemPointer)(NULL, 0, cells), CL_INVALID_KERNEL);
    REQUIRE_EQUAL(USM(SetKernelArgMemPointer)(kernel, 1, cells), CL_INVALID_ARG_INDEX);
    cl_kernel other = new_kernel("kernel void k(local int *p) {}");
    REQUIRE_EQUAL(USM(SetKernelArgMemPointer)(other, 0, cells), CL_INVALID_ARG_VALUE);
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, sizeof pointers, pointers));
    REQUIRE_EQUAL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, 4, pointers),
                  CL_INVALID_VALUE);
    cl_bool yes = CL_TRUE;
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, sizeof yes, &yes));
    REQUIRE_EQUAL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, 1, &yes),
                  CL_INVALID_VALUE);
}

static void *open_soon(void *gate) {
    usleep(50000);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

TEST(a_blocking_free_waits_for_direct_and_indirect_users) {
    open_queue(0);
    for (int is_indirect = 0; is_indirect < 2; is_indirect++) {
        cl_int *cell = new_shared(sizeof *cell), **link = new_shared(sizeof *link);
        *link = cell;
        cl_event gate = new_gate();
        cl_event done =
            launch_after(queue, is_indirect ? kernel_at(link, FOLLOW) : kernel_at(cell, INCREMENT), gate);
        pthread_t opener;
        REQUIRE(!pthread_create(&opener, NULL, open_soon, gate));
        CL(USM(MemBlockingFree)(context, cell));
        REQUIRE_EQUAL(status_of(done), CL_COMPLETE);
        REQUIRE(!pthread_join(opener, NULL));
    }
}

TEST(a_blocking_free_waits_for_no_other_command) {
    open_queue(0);
    cl_int *freed = new_shared(sizeof *freed), *kept = new_shared(sizeof *kept);
    launch(kernel_at(freed, INCREMENT), 1);
    cl_event gate = new_gate(), held = launch_after(queue, kernel_at(kept, INCREMENT), gate);
    CL(USM(MemBlockingFree)(context, freed));
    REQUIRE_EQUAL(status_of(held), CL_QUEUED);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    REQUIRE_EQUAL(*kept, 1);
}
