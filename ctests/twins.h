/* Runs a program twice under the checks: with its mistake, which must give one report, and repaired. */
#ifndef TWINS_H
#define TWINS_H

#include "test.h"

static int repaired;
/* The number of reports that the context's callback has had. */
static atomic_int reports;
/* The callback sets this event, if there is one, so that a stalled program goes on. */
static _Atomic(cl_event) rescue;

/* The report must hold each of the texts, with or without its lines about call sites. The first text starts with
 * the check's name. */
#define MISTAKE(id, ...)                                                    \
    static void id##_program(void);                                         \
    static void id##_twin(int is_repaired) { be_twin(id##_program, is_repaired); } \
    TEST(id) { check_twins(id##_twin, (const char *[]){__VA_ARGS__, 0}); }  \
    static void id##_program(void)

static int starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static void CL_CALLBACK hear(const char *text, const void *details, size_t size, void *data) {
    (void)details, (void)size, (void)data;
    if (starts_with(text, "stall:")) CL(clSetUserEventStatus(rescue, CL_COMPLETE));
    const char *checks[] = {"order:", "memory:", "races:", "uninit:", "stall:", "portability:"};
    for (int i = 0; i < 6; i++) reports += starts_with(text, checks[i]);
}

static void be_twin(void (*program)(void), int is_repaired) {
    int is_about_leaks = !strcmp(getenv("WEFTCL_CHECK"), "all");
    repaired = is_repaired;
    unsetenv("WEFTCL_LOG");
    if (!repaired) setenv("WEFTCL_STALL_SECONDS", "0.2", 1);
    open_device();
    CL(clReleaseContext(context));
    context = CREATE(clCreateContext, NULL, 1, &device, hear, NULL);
    program();
    AWAIT(reports == (!repaired && !is_about_leaks));
}

/* Gives the twin's standard error. */
static const char *run_twin(void (*twin)(int), int is_repaired) {
    FILE *errors = tmpfile();
    int own = dup(STDERR_FILENO);
    dup2(fileno(errors), STDERR_FILENO);
    int status = run_child(twin, is_repaired);
    dup2(own, STDERR_FILENO);
    printf("%s", text_of(errors));
    REQUIRE_EQUAL(status, 0);
    return text_of(errors);
}

static const char *without_sites(const char *text) {
    static char rest[16384];
    char *site = strcpy(rest, text);
    while ((site = strstr(site, "\n    at "))) memmove(site, strchr(site + 1, '\n'), strlen(strchr(site + 1, '\n')) + 1);
    return rest;
}

static void check_twins(void (*twin)(int), const char **expected) {
    /* The other programs use buffers that they have not filled, and never flush. */
    setenv("WEFTCL_CHECK",
           starts_with(*expected, "leaks:")         ? "all"
           : starts_with(*expected, "uninit:")      ? "order,memory,races,uninit,stall"
           : starts_with(*expected, "portability:") ? "stall,portability"
                                                    : "order,memory,races,stall",
           1);
    const char *text = run_twin(twin, 0), *next = strstr(text + 1, "weftcl: ");
    REQUIRE(starts_with(text, "weftcl: "));
    /* The mistake may also keep a command from running. */
    REQUIRE(!next || (!strstr(next + 1, "weftcl: ") && strstr(text, "weftcl: a command failed")));
    for (; *expected; expected++)
        REQUIRE(strstr(text, *expected) || strstr(without_sites(text), *expected) || !printf("it lacks: %s\n", *expected));
    REQUIRE(!*run_twin(twin, 1));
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
