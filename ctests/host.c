/* The driver works inside unusual processes, and leaves them as it found them. */
#include "test.h"
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

static const char *doubling = "kernel void k(global int *cell) { *cell *= 2; }";

static void compute(void) {
    cl_kernel kernel = new_kernel(doubling);
    cl_mem cell = new_cell(21);
    cl_event done;
    size_t one = 1;
    SET_ARG(kernel, 0, cell);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, &done));
    /* Polling leaves the work to a worker. */
    AWAIT(status_of(done) == CL_COMPLETE);
    REQUIRE_EQUAL(read_cell(cell), 42);
}

static void open_and_compile(void) {
    setenv("WEFTCL_CACHE", "off", 1);
    open_queue(0);
    compute();
}

static void compute_at_exit(void) {
    compute();
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
    _exit(0);
}

TEST(calls_work_in_an_exit_handler) {
    atexit(compute_at_exit);
    open_queue(0);
    compute();
    exit(1);
}

TEST(a_forked_child_can_compute) {
    open_queue(0);
    compute();
    pid_t child = fork();
    if (child == 0) {
        compute();
        open_queue(0);
        compute();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    compute();
}

static void ignore(int signal) { (void)signal; }

TEST(signal_handlers_and_rounding_are_left_alone) {
    int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGINT, SIGPIPE, SIGUSR1, SIGCHLD};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) signal(signals[i], ignore);
    fesetround(FE_UPWARD);
    open_and_compile();
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        REQUIRE(signal(signals[i], SIG_DFL) == ignore);
    REQUIRE_EQUAL(fegetround(), FE_UPWARD);
}

TEST(builds_work_when_children_are_ignored) {
    signal(SIGCHLD, SIG_IGN);
    open_and_compile();
    const char *broken = "kernel void k(";
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &broken, NULL);
    REQUIRE_EQUAL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), CL_BUILD_PROGRAM_FAILURE);
}

TEST(builds_work_with_closed_standard_streams) {
    for (int stream = 0; stream < 3; stream++) close(stream);
    open_and_compile();
}

static pthread_barrier_t start;

static void *use_own_context(void *id) {
    pthread_barrier_wait(&start);
    cl_platform_id own_platform;
    cl_device_id own_device;
    CL(clGetPlatformIDs(1, &own_platform, NULL));
    CL(clGetDeviceIDs(own_platform, CL_DEVICE_TYPE_CPU, 1, &own_device, NULL));
    cl_context own = CREATE(clCreateContext, NULL, 1, &own_device, NULL, NULL);
    cl_command_queue own_queue = CREATE(clCreateCommandQueueWithProperties, own, own_device, NULL);

    char options[32];
    const char *source = "kernel void k(global int *cell) { *cell = ID; }";
    snprintf(options, sizeof options, "-D ID=%zu", (size_t)id);
    cl_program program = CREATE(clCreateProgramWithSource, own, 1, &source, NULL);
    CL(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    cl_kernel kernel = CREATE(clCreateKernel, program, "k");
    cl_mem cell = CREATE(clCreateBuffer, own, 0, sizeof(cl_int), NULL);
    cl_int value;
    SET_ARG(kernel, 0, cell);
    CL(clEnqueueNDRangeKernel(own_queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    CL(clEnqueueReadBuffer(own_queue, cell, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    REQUIRE_EQUAL(value, (size_t)id);
    return NULL;
}

TEST(first_calls_come_from_many_threads_with_small_stacks) {
    enum { THREADS = 4 };
    pthread_t threads[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_barrier_init(&start, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(!pthread_create(&threads[i], &small, use_own_context, (void *)(i + 1)));
    for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
