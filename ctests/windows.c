/* The native tier, the cache and child processes on Windows. */
#include "test.h"
#include <process.h>

#define HOT "kernel void k(global uint *p) { for (int i = 0; i < 999; i++) p[get_global_id(0)] = p[get_global_id(0)] * 3 + i; }"

TEST(a_hot_kernel_is_compiled_and_then_found_in_the_cache) {
    setenv("WEFTCL_NATIVE", "auto", 1);
    setenv("WEFTCL_LOG", "perf", 1);
    /* One process would share the code without the cache, so the test starts itself again. */
    int is_filled = getenv("CACHE_IS_FILLED") != NULL;
    if (!is_filled) setenv("WEFTCL_CACHE", _tempnam(NULL, "weftcl-cache"), 1);
    FILE *messages = capture_messages();
    open_queue(0);
    cl_mem cells = new_buffer(4096, NULL);
    cl_kernel kernel = new_kernel(HOT);
    SET_ARG(kernel, 0, cells);
    while (!count_in(messages, is_filled ? ": taken from the cache" : ": compiled")) launch(kernel, 1024), CL(clFinish(queue));
    setenv("CACHE_IS_FILLED", "1", 1);
    if (!is_filled) REQUIRE_EQUAL(_spawnl(_P_WAIT, _pgmptr, "test", __func__, NULL), 0);
}

static char *mark_path(void) {
    static char path[MAX_PATH + 32];
    /* A compiler gets few of the host's variables, so both sides work it out. */
    snprintf(path, sizeof path, "%s.mark", _pgmptr);
    return path;
}

/* As a compiler, this program notes its number and whether it shares the host's console, and never ends. */
__attribute__((constructor)) static void pose_as_clang(void) {
    if (!strstr(GetCommandLineA(), "-cc1")) return;
    FILE *mark = fopen(mark_path(), "w");
    fprintf(mark, "%lu %d\n", GetCurrentProcessId(), GetConsoleWindow() != NULL);
    fclose(mark);
    Sleep(INFINITE);
}

static DWORD WINAPI build(void *unused) {
    (void)unused;
    open_device();
    return new_kernel("kernel void k() {}") != NULL;
}

static int read_mark(DWORD *compiler, int *has_window) {
    FILE *mark = fopen(mark_path(), "r");
    int is_whole = mark && fscanf(mark, "%lu %d", compiler, has_window) == 2;
    if (mark) fclose(mark);
    return is_whole;
}

static void die_while_building(int unused) {
    DWORD compiler;
    CreateThread(NULL, 0, build, NULL, 0, NULL);
    AWAIT(read_mark(&compiler, &unused));
    TerminateProcess(GetCurrentProcess(), 7);
}

TEST(clang_has_no_window_and_ends_with_the_host) {
    DWORD compiler;
    int has_window;
    remove(mark_path());
    setenv("WEFTCL_CLANG", _pgmptr, 1);
    REQUIRE_EQUAL(run_child(die_while_building, 0), 7);
    REQUIRE(read_mark(&compiler, &has_window) && !has_window);
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, compiler);
    REQUIRE(!process || WaitForSingleObject(process, INFINITE) == WAIT_OBJECT_0);
}
