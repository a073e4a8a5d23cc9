/* The native tier takes over by itself, and nothing that clang does can stop a kernel or outlive the host. */
#include "test.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <weftcl.h>

enum { ITEMS = 1 << 16, STEPS = 100 };

static char folder[] = "/tmp/weftcl-test-XXXXXX";
static cl_kernel kernel;
static cl_mem cells;
static cl_uint launches;

static const char *in_folder(const char *name) {
    static char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void remove_folder(void) {
    char command[128];
    if (!folder[0]) return;
    /* A compile in the background may store its result meanwhile. */
    snprintf(command, sizeof command, "rm -r %s || rm -r %s", folder, folder);
    if (system(command)) _exit(1);
}

/* Sends the driver's log to a file, and gives it an empty cache. */
static void prepare(const char *native) {
    REQUIRE(mkdtemp(folder));
    atexit(remove_folder);
    setenv("WEFTCL_NATIVE", native, 1);
    setenv("WEFTCL_LOG", "perf", 1);
    setenv("WEFTCL_CACHE", in_folder("cache"), 1);
    keep_own_errors_apart();
    dup2(open(in_folder("log"), O_CREAT | O_WRONLY | O_APPEND, 0600), STDERR_FILENO);
}

static int file_holds(const char *name, const char *text) {
    static char contents[1 << 16];
    FILE *file = fopen(in_folder(name), "r");
    contents[file ? fread(contents, 1, sizeof contents - 1, file) : 0] = 0;
    if (file) fclose(file);
    return strstr(contents, text) != NULL;
}

/* A clang that compiles OpenCL C as usual, and runs `action` in place of making native code. `real` is the true one. */
static void use_clang_that(const char *action) {
    FILE *script = fopen(in_folder("clang"), "w");
    fputs("#!/bin/sh\nreal() { for clang in $(seq -f clang-%g 40 -1 15) clang; do\n"
          "command -v $clang > /dev/null && exec $clang \"$@\"; done; }\n[ \"$1\" = -cc1 ] && real \"$@\"\n", script);
    fprintf(script, "cd %s\n%s\n", folder, action);
    fclose(script);
    chmod(in_folder("clang"), 0700);
    setenv("WEFTCL_CLANG", in_folder("clang"), 1);
}

static void make_kernel(cl_command_queue_properties properties) {
    open_queue(properties);
    kernel = new_kernel("kernel void k(global uint *cells, int steps) {"
                        "  for (int i = 0; i < steps; i++) cells[get_global_id(0)] += get_global_id(0); }");
    static cl_uint zeros[ITEMS];
    cells = new_buffer(sizeof zeros, zeros);
    cl_int steps = STEPS;
    SET_ARG(kernel, 0, cells);
    SET_ARG(kernel, 1, steps);
}

static void run_once(void) {
    launch(kernel, ITEMS);
    CL(clFinish(queue));
    launches++;
}

static void check_cells(void) {
    static cl_uint sums[ITEMS];
    CL(clEnqueueReadBuffer(queue, cells, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL));
    for (cl_uint i = 0; i < ITEMS; i++) REQUIRE_EQUAL(sums[i], i * STEPS * launches);
}

static int says(const char *text) { return file_holds("log", text); }

/* Ends with exit, as a real program does, but leaves the folder to the test. */
static void in_new_process(void (*program)(void)) {
    pid_t child = fork();
    if (child == 0) {
        program();
        folder[0] = 0;
        exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void run_until_it_says(const char *text) {
    make_kernel(0);
    for (launches = 0; !says(text);) run_once();
    run_once();
    check_cells();
}

static void run_until_compiled(void) { run_until_it_says(": compiled"); }

TEST(a_hot_kernel_is_compiled_and_then_found_in_the_cache) {
    prepare("auto");
    in_new_process(run_until_compiled);
    run_until_it_says(": taken from the cache");
}

TEST(a_kernel_with_a_loop_takes_cached_code_from_its_first_launch) {
    prepare("auto");
    in_new_process(run_until_compiled);
    make_kernel(0);
    run_once();
    check_cells();
    REQUIRE(says("after 0 ms: taken from the cache"));
}

TEST(a_program_that_is_built_for_each_launch_becomes_native) {
    prepare("auto");
    setenv("WEFTCL_CACHE", "off", 1);
    while (!says("is native")) {
        launches = 0;
        make_kernel(0);
        run_once();
        check_cells();
        CL(clReleaseKernel(kernel));
        CL(clReleaseMemObject(cells));
    }
}

static void run_until_clang_starts(void) {
    remove(in_folder("mark"));
    make_kernel(0);
    while (!file_holds("mark", "started")) run_once();
}

TEST(a_compile_that_one_exit_has_lost_is_finished_by_the_next) {
    prepare("auto");
    use_clang_that("echo started > mark; [ -e quick ] || exec sleep 100; sleep 1; real \"$@\"");
    in_new_process(run_until_clang_starts);
    REQUIRE(!says("is native"));
    fclose(fopen(in_folder("quick"), "w"));
    in_new_process(run_until_clang_starts);
    REQUIRE(says(": compiled"));
}

static void run_long_beside_clang(void) {
    run_until_clang_starts();
    for (time_t start = time(NULL); time(NULL) - start < 5;) run_once();
    fclose(fopen(in_folder("exiting"), "w"));
}

TEST(an_exit_waits_a_little_for_the_compile_of_a_kernel_that_ran_long) {
    prepare("auto");
    use_clang_that("echo started > mark; until [ -e exiting ]; do sleep 0.02; done; exit 1");
    in_new_process(run_long_beside_clang);
    REQUIRE(says("stays in the interpreter"));
}

TEST(another_form_of_a_hot_kernel_is_tried) {
    prepare("auto");
    run_until_it_says("had a trial");
}

TEST(one_long_work_item_leaves_the_interpreter_and_counts_once) {
    prepare("auto");
    open_queue(0);
    kernel = new_kernel("kernel void k(global uint *cells, uint steps) {"
                        "  for (uint i = 0; i < steps; i++) cells[i * i % 4] += 1; }");
    cl_uint counts[4] = {5, 6, 7, 8}, steps = 1 << 28;
    cells = new_buffer(sizeof counts, counts);
    SET_ARG(kernel, 0, cells);
    SET_ARG(kernel, 1, steps);
    launch(kernel, 1);
    CL(clEnqueueReadBuffer(queue, cells, CL_TRUE, 0, sizeof counts, counts, 0, NULL, NULL));
    REQUIRE(counts[0] == 5 + steps / 2 && counts[1] == 6 + steps / 2 && counts[2] == 7 && counts[3] == 8);
    REQUIRE(says("is native"));
}

TEST(a_recorded_launch_becomes_native) {
    prepare("auto");
    make_kernel(0);
    weftcl_command_buffer_functions calls;
    CL(weftcl_load_command_buffers(platform, &calls));
    size_t items = ITEMS;
    __auto_type recording = CREATE(calls.create, 1, &queue, NULL);
    CL(calls.nd_range_kernel(recording, NULL, NULL, kernel, 1, NULL, &items, NULL, 0, NULL, NULL, NULL));
    CL(calls.finalize(recording));
    for (int replays_when_native = 0; replays_when_native < 2; launches++) {
        replays_when_native += says("is native");
        CL(calls.enqueue(0, NULL, recording, 0, NULL, NULL));
        CL(clFinish(queue));
    }
    check_cells();
}

TEST(recorded_launches_are_fused) {
    enum { COUNT = 1 << 20 };
    prepare("auto");
    open_queue(0);
    kernel = new_kernel("kernel void k(global uint *cells, uint digit) { cells[get_global_id(0)] = cells[get_global_id(0)] * 10 + digit; }");
    static cl_uint numbers[COUNT];
    cells = new_buffer(sizeof numbers, numbers);
    SET_ARG(kernel, 0, cells);
    weftcl_command_buffer_functions calls;
    CL(weftcl_load_command_buffers(platform, &calls));
    __auto_type recording = CREATE(calls.create, 1, &queue, NULL);
    for (cl_uint digit = 1; digit <= 3; digit++) {
        SET_ARG(kernel, 1, digit);
        CL(calls.nd_range_kernel(recording, NULL, NULL, kernel, 1, NULL, (size_t[]){COUNT}, NULL, 0, NULL, NULL, NULL));
    }
    CL(calls.finalize(recording));
    cl_uint expected = 0;
    for (; !says("k+k+k is fused"); expected = expected * 1000 + 123) {
        CL(calls.enqueue(0, NULL, recording, 0, NULL, NULL));
        CL(clFinish(queue));
    }
    CL(clEnqueueReadBuffer(queue, cells, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL));
    for (int i = 0; i < COUNT; i++) REQUIRE_EQUAL(numbers[i], expected);
}

static void run_with_event(int reads_time) {
    size_t items = ITEMS;
    cl_event event;
    cl_ulong end;
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
    CL(clWaitForEvents(1, &event));
    if (reads_time) CL(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    CL(clReleaseEvent(event));
    launches++;
}

TEST(a_launch_waits_for_its_code_once_the_program_has_read_its_time) {
    prepare("auto");
    use_clang_that("echo started > mark; sleep 1; real \"$@\"");
    make_kernel(CL_QUEUE_PROFILING_ENABLE);
    while (!file_holds("mark", "started")) run_with_event(1);
    run_with_event(1);
    REQUIRE(says("is native"));
    check_cells();
}

TEST(a_profiled_launch_whose_time_nobody_reads_does_not_wait) {
    prepare("auto");
    setenv("WEFTCL_COMPILE_SECONDS", "15", 1);
    use_clang_that("echo started > mark; exec sleep 100");
    make_kernel(CL_QUEUE_PROFILING_ENABLE);
    while (!file_holds("mark", "started")) run_with_event(0);
    run_with_event(0);
    check_cells();
    REQUIRE(!says("was stopped"));
}

static void runs_in_the_interpreter(const char *action, const char *reason) {
    prepare("always");
    use_clang_that(action);
    make_kernel(0);
    run_once();
    check_cells();
    REQUIRE(file_holds("log", "stays in the interpreter") && says(reason));
}

TEST(a_failing_clang_leaves_the_interpreter) { runs_in_the_interpreter("exit 3", "status 3"); }

TEST(output_that_is_no_object_leaves_the_interpreter) { runs_in_the_interpreter("echo hello", "not an object"); }

TEST(a_stuck_clang_leaves_the_interpreter) {
    setenv("WEFTCL_COMPILE_SECONDS", "5", 1);
    runs_in_the_interpreter("exec sleep 100", "was stopped");
}

TEST(a_compile_that_lacked_descriptors_is_tried_again) {
    prepare("auto");
    make_kernel(0);
    FILE *log = fopen(in_folder("log"), "r");
    set_limit(RLIMIT_NOFILE, 0);
    while (!count_in(log, "stays in the interpreter")) run_once();
    set_limit(RLIMIT_NOFILE, 1024);
    while (!says("is native")) run_once();
    check_cells();
}

TEST(a_compile_that_a_fork_has_lost_is_tried_again) {
    prepare("auto");
    use_clang_that("[ -e mark ] && real \"$@\"; echo started > mark; exec sleep 1000");
    make_kernel(0);
    while (!file_holds("mark", "started")) run_once();
    pid_t child = fork();
    if (child == 0) {
        while (!says("is native")) run_once();
        check_cells();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

TEST(launches_do_not_wait_for_clang_and_it_ends_with_the_host) {
    prepare("auto");
    use_clang_that("echo started > mark; exec sleep 100");
    /* The orphaned clang becomes this process's child. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t host = fork();
    if (host == 0) {
        make_kernel(0);
        while (!file_holds("mark", "started") && !says("is native")) run_once();
        run_once();
        check_cells();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(host, &status, 0) == host && status == 0);
    if (file_holds("mark", "started")) REQUIRE(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}
