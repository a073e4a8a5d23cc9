/* The driver works inside unusual processes, and leaves them as it found them. */
#include "test.h"
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

static const char *doubling = "kernel void k(global int *cell) { *cell *= 2; }";

static void compute(void) {
    cl_kernel kernel = new_kernel(doubling);
    cl_mem cell = new_cell(21);
    cl_event gate = new_gate(), done;
    size_t one = 1;
    SET_ARG(kernel, 0, cell);
    /* A launch that is not ready when it is enqueued, and that nobody waits for, is left to a worker. */
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 1, &gate, &done));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    AWAIT(status_of(done) == CL_COMPLETE);
    REQUIRE_EQUAL(read_cell(cell), 42);
}

static void open_and_compile(void) {
    setenv("WEFTCL_CACHE", "off", 1);
    open_queue(0);
    compute();
}

/* The waiting thread runs so small a launch itself. */
static void compute_here(void) {
    for (int i = 0; i < 10; i++) require_working_context();
}

static void compute_at_exit(void) {
    compute();
    compute_here();
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
    _exit(0);
}

static void exit_handler(void) {
    atexit(compute_at_exit);
    compute();
    compute_here();
    exit(1);
}
TEST_IN_BOTH_TIERS(calls_work_in_an_exit_handler, exit_handler)

static pthread_key_t key;

/* Setting the key again brings another round, after all other destructors have run. */
static void compute_in_destructor(void *rounds) {
    compute_here();
    if (--*(int *)rounds) pthread_setspecific(key, rounds);
}

static void *compute_and_end(void *rounds) {
    compute_here();
    pthread_setspecific(key, rounds);
    return NULL;
}

static void thread_destructor(void) {
    int rounds = 3;
    pthread_t thread;
    REQUIRE(!pthread_key_create(&key, compute_in_destructor));
    REQUIRE(!pthread_create(&thread, NULL, compute_and_end, &rounds) && !pthread_join(thread, NULL));
    REQUIRE_EQUAL(rounds, 0);
}
TEST_IN_BOTH_TIERS(calls_work_in_a_threads_destructor, thread_destructor)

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

static void start_endless_kernel(void) {
    cl_kernel kernel = new_kernel("kernel void k(global volatile int *cell) { while (*cell); }");
    cl_mem cell = new_cell(1);
    cl_event running;
    SET_ARG(kernel, 0, cell);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1 << 20}, NULL, 0, NULL, &running));
    AWAIT(status_of(running) == CL_RUNNING);
}

/* CTest's time limit would end a wait for the kernel. */
TEST(exit_does_not_wait_for_work_in_flight) {
    open_queue(0);
    start_endless_kernel();
    set_cell(queue, new_cell(0), 1, NULL);
}

TEST(a_child_forked_while_work_is_in_flight_can_compute) {
    open_queue(0);
    start_endless_kernel();
    pid_t child = fork();
    if (child == 0) {
        open_queue(0);
        compute();
        exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

TEST(workers_keep_to_the_hosts_cpus) {
    cpu_set_t one, theirs;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(!sched_setaffinity(0, sizeof one, &one));
    open_and_compile();
    REQUIRE_EQUAL(QUERY(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    DIR *threads = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *thread; (thread = readdir(threads));) {
        if (!atoi(thread->d_name) || sched_getaffinity(atoi(thread->d_name), sizeof theirs, &theirs))
            continue;
        REQUIRE(CPU_EQUAL(&one, &theirs));
        count++;
    }
    closedir(threads);
    REQUIRE(count >= 2);
}

/* Gives what a kernel without arguments prints. */
static const char *printed_by(const char *source) {
    static char text[256];
    FILE *file = tmpfile();
    dup2(fileno(file), STDOUT_FILENO);
    launch(new_kernel(source), 1);
    CL(clFinish(queue));
    text[pread(fileno(file), text, sizeof text - 1, 0)] = 0;
    return text;
}

static void flush_denormals(void) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
}

TEST(the_hosts_floating_point_mode_changes_no_result) {
    open_queue(0);
    fesetround(FE_DOWNWARD);
    flush_denormals();
    feenableexcept(FE_INVALID | FE_DIVBYZERO);
    femode_t before = {0}, after = {0};
    fegetmode(&before);
    /* The optimiser computes the first three results, and the device the others. */
    const char *text =
        printed_by("void show(float one) { printf(\"%a %.0e %.0f \", one / 3, FLT_MIN / 2 * one,"
                   "                              1 / (one - 1)); }"
                   "kernel void k() { show(1); show(get_global_size(0)); }");
    REQUIRE(!strcmp(text, "0x1.555556p-2 6e-39 inf 0x1.555556p-2 6e-39 inf "));
    fegetmode(&after);
    REQUIRE(!memcmp(&before, &after, sizeof before) && !fetestexcept(FE_ALL_EXCEPT));
}

TEST(an_exception_that_the_host_has_pending_stays_so) {
    open_queue(0);
    volatile long double zero = 0;
    zero = 1 / zero;
    feenableexcept(FE_DIVBYZERO);
    compute();
    REQUIRE(fetestexcept(FE_DIVBYZERO));
}

/* CTest makes this locale. */
TEST(the_hosts_locale_is_neither_used_nor_changed) {
    REQUIRE(setlocale(LC_NUMERIC, "de_DE"));
    open_queue(0);
    REQUIRE(!strcmp(printed_by("kernel void k() { printf(\"%.1f\", 2.5f); }"), "2.5"));
    char own[8];
    snprintf(own, sizeof own, "%.1f", 2.5);
    REQUIRE(!strcmp(own, "2,5"));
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

/* Like ThreadSanitizer, this program wraps two functions, and takes each call for one that changes the host. */
static atomic_int wrapped_calls;

int clone(int (*run)(void *), void *stack, int flags, void *argument, ...) {
    int (*next)(int (*)(void *), void *, int, void *, ...);
    *(void **)&next = dlsym(RTLD_NEXT, "clone");
    wrapped_calls++;
    return next(run, stack, flags, argument);
}

sighandler_t signal(int number, sighandler_t handler) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, before;
    wrapped_calls++;
    return sigaction(number, &action, &before) ? SIG_ERR : before.sa_handler;
}

TEST(a_sanitiser_sees_no_fork_and_no_change_of_signals) {
    REQUIRE((uintptr_t)dlsym(RTLD_DEFAULT, "clone") == (uintptr_t)clone);
    open_and_compile();
    REQUIRE_EQUAL(wrapped_calls, 0);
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
    setenv("WEFTCL_TRACE", "closed-streams.json", 1);
    open_and_compile();
    unlink("closed-streams.json");
    for (int stream = 0; stream < 3; stream++) REQUIRE(fcntl(stream, F_GETFD) < 0);
}

TEST(printing_into_a_broken_pipe_raises_no_signal) {
    open_queue(0);
    cl_kernel kernel =
        new_kernel("kernel void k(global int *cell) { printf(\"%d\\n\", cell[9]); *cell = 1; }");
    cl_mem cell = new_cell(0);
    SET_ARG(kernel, 0, cell);
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    REQUIRE(!pipe(ends) && !close(ends[0]) && dup2(ends[1], STDOUT_FILENO) > 0 &&
            dup2(ends[1], STDERR_FILENO) > 0);
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(cell), 1);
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

TEST(the_device_is_a_gpu_on_request) {
    setenv("WEFTCL_DEVICE_TYPE", "gpu", 1);
    open_device();
    REQUIRE_EQUAL(QUERY(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE), CL_DEVICE_TYPE_GPU);
    REQUIRE_EQUAL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), CL_DEVICE_NOT_FOUND);
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    context = CREATE(clCreateContextFromType, NULL, CL_DEVICE_TYPE_GPU, NULL, NULL);
    queue = new_queue(0);
    require_working_context();
}
