/* A memory object lives until every command that names it has ended. */
#include "test.h"

enum { BYTES = 4 << 20 };

static atomic_int deletions;
static cl_event gate;

static void CL_CALLBACK count_deletion(cl_mem memory, void *unused) {
    (void)memory, (void)unused;
    deletions++;
}

static cl_mem watched(cl_mem memory) {
    CL(clSetMemObjectDestructorCallback(memory, count_deletion, NULL));
    return memory;
}

static void hold_queue(void) {
    gate = new_gate();
    CL(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
}

/* The last reference deletes an object inside the release call. */
static void require_alive_until_the_end(cl_mem memory, cl_int gate_status) {
    deletions = 0;
    CL(clReleaseMemObject(memory));
    REQUIRE_EQUAL(deletions, 0);
    CL(clSetUserEventStatus(gate, gate_status));
    CL(clFinish(queue));
    AWAIT(deletions == 1);
}

TEST(a_staging_buffer_may_be_unmapped_and_released_without_waiting) {
    open_queue(0);
    cl_mem staging = watched(new_buffer(BYTES, NULL)), target = new_buffer(BYTES, NULL);
    char *mapped = CREATE(clEnqueueMapBuffer, queue, staging, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL);
    memset(mapped, 7, BYTES);
    hold_queue();
    CL(clEnqueueWriteBuffer(queue, target, CL_FALSE, 0, BYTES, mapped, 0, NULL, NULL));
    CL(clEnqueueUnmapMemObject(queue, staging, mapped, 0, NULL, NULL));
    require_alive_until_the_end(staging, CL_COMPLETE);
    REQUIRE_EQUAL(read_cell(target), 0x07070707);
}

TEST(commands_that_move_nothing_hold_their_objects) {
    open_queue(0);
    cl_mem memory = watched(new_cell(0));
    hold_queue();
    CREATE(clEnqueueMapBuffer, queue, memory, CL_FALSE, CL_MAP_READ, 0, 4, 0, NULL, NULL);
    require_alive_until_the_end(memory, CL_COMPLETE);

    cl_image_desc line = {CL_MEM_OBJECT_IMAGE1D, .image_width = 1};
    memory = watched(CREATE(clCreateImage, context, 0, &(cl_image_format){CL_R, CL_FLOAT}, &line, NULL));
    size_t origin[3] = {0}, region[] = {1, 1, 1}, pitch;
    hold_queue();
    CREATE(clEnqueueMapImage, queue, memory, CL_FALSE, CL_MAP_READ, origin, region, &pitch, NULL, 0, NULL,
           NULL);
    require_alive_until_the_end(memory, CL_COMPLETE);

    cl_mem both[] = {new_cell(0), watched(new_cell(0))};
    hold_queue();
    CL(clEnqueueMigrateMemObjects(queue, 2, both, 0, 1, &gate, NULL));
    require_alive_until_the_end(both[1], -1);

    cl_kernel kernel = new_kernel("kernel void k(global int *cell) {}");
    memory = watched(new_cell(0));
    SET_ARG(kernel, 0, memory);
    hold_queue();
    launch(kernel, 0);
    require_alive_until_the_end(memory, CL_COMPLETE);
}

TEST(an_unmap_holds_svm_that_is_freed_too_early) {
    open_queue(0);
    char *memory = clSVMAlloc(context, 0, BYTES, 0);
    hold_queue();
    CL(clEnqueueSVMUnmap(queue, memory, 0, NULL, NULL));
    clSVMFree(context, memory);
    ((volatile char *)memory)[BYTES - 1] = 1;
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
}
