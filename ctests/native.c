/* The native tier takes over by itself, and nothing that clang does can stop a kernel or outlive the host. */
#include "test.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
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

TEST(a_hot_kernel_is_compiled_and_then_found_in_the_cache) {
    prepare("auto");
    for (const char **origin = (const char *[]){": compiled", ": taken from the cache", NULL}; *origin; origin++) {
        make_kernel(0);
        for (launches = 0; !says(*origin);) run_once();
        run_once();
        check_cells();
    }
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

TEST(a_profiled_launch_waits_for_code_that_is_being_made) {
    prepare("auto");
    use_clang_that("echo started > mark; sleep 1; real \"$@\"");
    make_kernel(CL_QUEUE_PROFILING_ENABLE);
    while (!file_holds("mark", "started")) run_once();
    run_once();
    REQUIRE(says("is native"));
    check_cells();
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
    use_clang_that("[ -e mark ] && real \"$@\"; echo started > mark; exec sleep 100");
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
