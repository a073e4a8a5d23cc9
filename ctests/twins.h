/* Runs a program twice under the checks: with its mistake, which must give one report, and repaired. */
#ifndef TWINS_H
#define TWINS_H

#include "test.h"
#include <sys/wait.h>

static int repaired;
/* The number of reports that the context's callback has had. */
static atomic_int reports;
/* The callback sets this event, if there is one, so that a stalled program goes on. */
static _Atomic(cl_event) rescue;

/* The report must hold each of the texts. The first starts with the check's name. */
#define MISTAKE(id, ...)                                                      \
    static void id##_program(void);                                           \
    TEST(id) { check_twins(id##_program, (const char *[]){__VA_ARGS__, 0}); } \
    static void id##_program(void)

static void CL_CALLBACK hear(const char *text, const void *details, size_t size, void *data) {
    (void)details, (void)size, (void)data;
    if (!strncmp(text, "stall:", 6)) CL(clSetUserEventStatus(rescue, CL_COMPLETE));
    const char *checks[] = {"order:", "memory:", "races:", "uninit:", "stall:"};
    for (int i = 0; i < 5; i++) reports += !strncmp(text, checks[i], strlen(checks[i]));
}

/* Gives the standard error of a child that runs the program. */
static const char *run_twin(void (*program)(void), const char *checks) {
    int is_about_leaks = !strcmp(checks, "all");
    FILE *errors = tmpfile();
    if (!fork()) {
        dup2(fileno(errors), STDERR_FILENO);
        unsetenv("WEFTCL_LOG");
        setenv("WEFTCL_CHECK", checks, 1);
        if (!repaired) setenv("WEFTCL_STALL_SECONDS", "0.2", 1);
        open_device();
        CL(clReleaseContext(context));
        context = CREATE(clCreateContext, NULL, 1, &device, hear, NULL);
        program();
        AWAIT(reports == (!repaired && !is_about_leaks));
        exit(0);
    }
    static char text[8192];
    int status;
    wait(&status);
    rewind(errors);
    text[fread(text, 1, sizeof text - 1, errors)] = 0;
    printf("%s", text);
    fflush(stdout);
    REQUIRE_EQUAL(status, 0);
    return text;
}

static void check_twins(void (*program)(void), const char **expected) {
    /* The other programs use buffers that they have not filled. */
    const char *checks = !strncmp(*expected, "leaks:", 6)    ? "all"
                         : !strncmp(*expected, "uninit:", 7) ? "order,memory,races,uninit,stall"
                                                             : "order,memory,races,stall";
    const char *text = run_twin(program, checks);
    REQUIRE(!strncmp(text, "weftcl: ", 8) && !strstr(text + 1, "weftcl: "));
    for (; *expected; expected++) REQUIRE(strstr(text, *expected) || !printf("it lacks: %s\n", *expected));
    repaired = 1;
    REQUIRE(!*run_twin(program, checks));
}

static inline cl_event run(cl_command_queue on, cl_kernel kernel, size_t first, size_t items,
                           cl_event after) {
    cl_event done;
    CL(clEnqueueNDRangeKernel(on, kernel, 1, &first, &items, NULL, !!after, after ? &after : NULL, &done));
    return done;
}

static inline cl_kernel kernel_on(cl_mem memory, const char *source) {
    cl_kernel kernel = new_kernel(source);
    SET_ARG(kernel, 0, memory);
    return kernel;
}

#endif
