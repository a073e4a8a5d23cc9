/* When memory, threads, descriptors or disk run out, calls fail with the right code and the context lives on.
 */
#include "test.h"
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

enum { MIB = 1 << 20, LARGE = 120 * MIB };

static char build_log[4096];

static void open_without_cache(void) {
    setenv("WEFTCL_CACHE", "off", 1);
    open_queue(0);
}

static void end_shortage_of(int resource, rlim_t usual) {
    set_limit(resource, usual);
    require_working_context();
}

TEST(no_memory_for_an_object) {
    open_queue(0);
    cap_memory(50 * MIB);
    REFUSED(CL_MEM_OBJECT_ALLOCATION_FAILURE, clCreateBuffer, context, 0, LARGE, NULL);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc plane = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4096, .image_height = 1920};
    REFUSED(CL_MEM_OBJECT_ALLOCATION_FAILURE, clCreateImage, context, 0, &format, &plane, NULL);
    REQUIRE(!clSVMAlloc(context, 0, LARGE, 0));
    end_shortage_of(RLIMIT_AS, RLIM_INFINITY);
}

static void CL_CALLBACK do_nothing(void *arguments) { (void)arguments; }

TEST(no_memory_for_a_copy_of_the_hosts_data) {
    open_queue(0);
    const char *data = memset(malloc(LARGE), ' ', LARGE);
    memcpy((char *)data, &(cl_uint){0x07230203}, sizeof(cl_uint));
    size_t size = LARGE;
    cap_memory(50 * MIB);
    REFUSED(CL_OUT_OF_HOST_MEMORY, clCreateProgramWithSource, context, 1, &data, &size);
    REFUSED(CL_OUT_OF_HOST_MEMORY, clCreateProgramWithIL, context, data, size);
    REFUSED(CL_OUT_OF_HOST_MEMORY, clCreateProgramWithBinary, context, 1, &device, &size,
            (const unsigned char **)&data, NULL);
    REQUIRE_EQUAL(clEnqueueNativeKernel(queue, do_nothing, (char *)data, size, 0, NULL, NULL, 0, NULL, NULL),
                  CL_OUT_OF_HOST_MEMORY);
    /* 10 MiB: the header, and instructions whose first words are spaces too. */
    cl_program program = CREATE(clCreateProgramWithIL, context, data, (5 + 320 * 0x2020) * 4);
    REQUIRE_EQUAL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), CL_OUT_OF_RESOURCES);
    end_shortage_of(RLIMIT_AS, RLIM_INFINITY);
}

TEST(no_memory_for_a_programs_variables) {
    open_queue(0);
    cap_memory(1024 * MIB);
    REQUIRE_EQUAL(try_build("global int big[1 << 30]; kernel void k(int i) { big[i] = 1; }", build_log),
                  CL_OUT_OF_RESOURCES);
    REQUIRE(strstr(build_log, "program-scope variables"));
    end_shortage_of(RLIMIT_AS, RLIM_INFINITY);
}

TEST(no_memory_for_private_arrays) {
    open_queue(0);
    cl_kernel kernel = new_kernel("kernel void k(global int *cell) {"
                                  "    int own[3 << 20]; own[*cell] = 1; *cell = own[*cell % 7]; }");
    cl_mem cell = new_cell(3);
    SET_ARG(kernel, 0, cell);
    cl_event failed;
    cap_memory(50 * MIB);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){64}, NULL, 0, NULL, &failed));
    REQUIRE_EQUAL(clWaitForEvents(1, &failed), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    REQUIRE_EQUAL(status_of(failed), CL_OUT_OF_RESOURCES);
    end_shortage_of(RLIMIT_AS, RLIM_INFINITY);
}

/* RLIMIT_NPROC does not bind root, so this stands in for the C library's function. */
static int has_threads = 1;

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
    return has_threads ? create(thread, attributes, run, argument) : EAGAIN;
}

static void CL_CALLBACK note_end(cl_event event, cl_int status, void *has_ended) {
    (void)event;
    atomic_store((atomic_int *)has_ended, status == CL_COMPLETE);
}

TEST(no_threads) {
    open_queue(0);
    cl_kernel kernel = new_kernel("kernel void k(global int *cell) { atomic_inc(cell); }");
    cl_mem cell = new_cell(0);
    SET_ARG(kernel, 0, cell);
    has_threads = 0;
    REQUIRE_EQUAL(try_build("kernel void k() {}", build_log), CL_OUT_OF_RESOURCES);
    /* The waiting thread does all the work. */
    launch(kernel, 1 << 20);
    REQUIRE_EQUAL(read_cell(cell), 1 << 20);
    static atomic_int has_ended;
    cl_event event = set_cell(queue, cell, 0, NULL);
    REQUIRE_EQUAL(clSetEventCallback(event, CL_COMPLETE, note_end, &has_ended), CL_OUT_OF_RESOURCES);

    has_threads = 1;
    CL(clSetEventCallback(event, CL_COMPLETE, note_end, &has_ended));
    require_working_context();
    AWAIT(has_ended);
}

TEST(no_descriptors) {
    open_without_cache();
    /* Each step of starting the compilers fails in its turn. */
    cl_int status = CL_OUT_OF_RESOURCES;
    int lowest_free = dup(STDIN_FILENO), limit = lowest_free;
    for (close(lowest_free); status == CL_OUT_OF_RESOURCES && limit < 100; limit++) {
        set_limit(RLIMIT_NOFILE, limit);
        status = try_build("kernel void k() {}", build_log);
        REQUIRE(status == CL_SUCCESS || strstr(build_log, "could not run the compiler"));
    }
    REQUIRE(status == CL_SUCCESS && limit > lowest_free + 2 && dup(STDIN_FILENO) == lowest_free);
    end_shortage_of(RLIMIT_NOFILE, 1024);
}

TEST(no_disk_for_a_trace) {
    setenv("WEFTCL_TRACE", "cut-short.json", 1);
    open_queue(0);
    unlink("cut-short.json");
    set_limit(RLIMIT_FSIZE, 8192);
    cl_mem cell = new_cell(7);
    for (int i = 0; i < 200; i++) REQUIRE_EQUAL(read_cell(cell), 7);
    end_shortage_of(RLIMIT_FSIZE, RLIM_INFINITY);
}

/* A limit on the size of files fails writes as a full disk does, and raises SIGXFSZ besides. */
TEST(no_disk) {
    open_without_cache();
    set_limit(RLIMIT_FSIZE, 0);
    cl_int status = try_build("kernel void k() {}", build_log);
    end_shortage_of(RLIMIT_FSIZE, RLIM_INFINITY);
    REQUIRE_EQUAL(status, CL_OUT_OF_RESOURCES);
}
