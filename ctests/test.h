/* A test program holds several cases, and runs the one that its argument names. */
#ifndef TEST_H
#define TEST_H

#include "system.h"
#include <stdatomic.h>

static struct {
    const char *name;
    void (*run)(void);
} cases[64];
static int case_count;

#define TEST(id)                                                   \
    static void id(void);                                          \
    __attribute__((constructor)) static void register_##id(void) { \
        cases[case_count].name = #id;                              \
        cases[case_count++].run = id;                              \
    }                                                              \
    static void id(void)

/* Runs `check` with an open queue in two processes: one interprets kernels, and the other compiles them at once. */
#define TEST_IN_BOTH_TIERS(id, check)                             \
    static void id##_in_a_tier(int is_native) {                   \
        printf("%s\n", is_native ? "native" : "interpreted");     \
        setenv("WEFTCL_NATIVE", is_native ? "always" : "off", 1); \
        open_queue(0);                                            \
        check();                                                  \
    }                                                             \
    TEST(id) { REQUIRE(!run_child(id##_in_a_tier, 0) && !run_child(id##_in_a_tier, 1)); }

/* It stands inside `#ifdef __linux__`, and CMake knows it by this name. */
#define LINUX_TEST TEST

/* For a call that returns an object, and must fail. */
#define REFUSED(code, function, ...)                                \
    do {                                                            \
        cl_int error_;                                              \
        REQUIRE(!function(__VA_ARGS__, &error_));                   \
        require_equal(error_, code, #function, __FILE__, __LINE__); \
    } while (0)

/* CTest's time limit ends the wait if the condition never holds. */
#define AWAIT(condition) \
    while (!(condition)) usleep(200)

#define QUERY(type, function, ...)                               \
    ({                                                           \
        type value_;                                             \
        CL(function(__VA_ARGS__, sizeof value_, &value_, NULL)); \
        value_;                                                  \
    })

static cl_command_queue queue;

static inline void open_queue(cl_command_queue_properties flags) {
    open_device();
    queue = new_queue(flags);
}

static inline cl_int status_of(cl_event event) {
    return QUERY(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

static inline cl_event new_gate(void) { return CREATE(clCreateUserEvent, context); }

static inline cl_mem new_cell(cl_int value) { return new_buffer(sizeof value, &value); }

static inline cl_int read_cell(cl_mem cell) {
    cl_int value;
    CL(clEnqueueReadBuffer(queue, cell, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    return value;
}

/* `after` may be NULL. */
static inline cl_event set_cell(cl_command_queue on, cl_mem cell, cl_int value, cl_event after) {
    cl_event done;
    CL(clEnqueueFillBuffer(on, cell, &value, sizeof value, 0, sizeof value, !!after, after ? &after : NULL,
                           &done));
    return done;
}

static inline void launch(cl_kernel kernel, size_t items) {
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
}

static inline cl_program new_program(const char *source) {
    return CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
}

/* Builds a source, and keeps the log. */
static inline cl_int try_build(const char *source, char log[static 4096]) {
    cl_program program = new_program(source);
    cl_int status = clBuildProgram(program, 0, NULL, "-cl-std=CL3.0", NULL, NULL);
    CL(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 4096, log, NULL));
    CL(clReleaseProgram(program));
    return status;
}

/* Builds a kernel and runs it, to show that the context is still usable. */
static inline void require_working_context(void) {
    cl_kernel kernel = new_kernel("kernel void k(global int *cell) { *cell += 1; }");
    cl_mem cell = new_cell(41);
    SET_ARG(kernel, 0, cell);
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(cell), 42);
}

/* The driver's messages go to the file that this returns. */
static inline FILE *capture_messages(void) {
    FILE *file = tmpfile();
    keep_own_errors_apart();
    REQUIRE(file && dup2(fileno(file), STDERR_FILENO) >= 0);
    return file;
}

static inline int count_in(FILE *file, const char *word) {
    int count = 0;
    for (char *at = text_of(file); (at = strstr(at, word)); at++) count++;
    return count;
}

/* Opens a context of two sub-devices of two threads each, and a queue on the first. */
static inline void open_halves(cl_device_id halves[2]) {
    setenv("WEFTCL_THREADS", "4", 1);
    open_device();
    cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, 2, 0};
    CL(clCreateSubDevices(device, equally, 2, halves, NULL));
    context = CREATE(clCreateContext, NULL, 2, halves, NULL, NULL);
    device = halves[0];
    queue = new_queue(0);
}

int main(int count, char **arguments) {
    if (count == 4 && !strcmp(arguments[1], "--child")) run_as_child(arguments + 2);
    for (int i = 0; i < case_count; i++) {
        if (count == 2 && !strcmp(arguments[1], cases[i].name)) return cases[i].run(), 0;
    }
    fprintf(stderr, "name one of these cases:\n");
    for (int i = 0; i < case_count; i++) fprintf(stderr, "  %s\n", cases[i].name);
    return 2;
}

#endif
