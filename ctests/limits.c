/* The limits of docs/limits.md hold up to their value. Past it comes a refusal that names them, and takes
 * little memory and time. */
#include "test.h"
#include <stdarg.h>

static char source[1 << 20], build_log[4096], last_message[4096];

static void CL_CALLBACK keep_message(const char *message, const void *data, size_t size, void *user) {
    (void)data, (void)size, (void)user;
    snprintf(last_message, sizeof last_message, "%s", message);
}

static void open_under_caps(void) {
    setenv("WEFTCL_THREADS", "2", 1);
    open_device();
    context = CREATE(clCreateContext, NULL, 1, &device, keep_message, NULL);
    queue = new_queue(0);
    cap_memory(1 << 30);
    set_limit(RLIMIT_CPU, 30);
}

__attribute__((format(printf, 1, 2))) static void append(const char *format, ...) {
    va_list values;
    va_start(values, format);
    size_t used = strlen(source);
    vsnprintf(source + used, sizeof source - used, format, values);
    va_end(values);
}

/* Enqueues the source's kernel on a cell, and gives the call's status. */
static cl_int try_launch(cl_mem cell) {
    cl_kernel kernel = new_kernel(source);
    SET_ARG(kernel, 0, cell);
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL);
}

/* `write` makes a kernel that turns a cell of 1 into 2. */
static void holds_up_to(int limit, void (*write)(int), const char *reason) {
    open_under_caps();
    write(limit);
    cl_mem cell = new_cell(1);
    CL(try_launch(cell));
    REQUIRE_EQUAL(read_cell(cell), 2);

    source[0] = 0;
    write(limit + 1);
    cl_int status = try_build(source, build_log);
    if (status == CL_SUCCESS) REQUIRE_EQUAL(try_launch(cell), CL_OUT_OF_RESOURCES);
    else REQUIRE_EQUAL(status, CL_BUILD_PROGRAM_FAILURE);
    REQUIRE(strstr(last_message, reason));
    require_working_context();
}

static void nested_types(int depth) {
    append("typedef int t0;");
    for (int i = 1; i <= depth; i++) append("typedef struct { t%d inner; } t%d;", i - 1, i);
    append("kernel void k(global t%d *cell) { ++*(global int *)&cell[0]; }", depth);
}

TEST(nesting_of_types) { holds_up_to(64, nested_types, "types nest more than 64 deep"); }

static void nested_calls(int depth) {
    append("int f1(int x) { return x + 1; }");
    for (int i = 2; i <= depth; i++) append("int f%d(int x) { return f%d(x); }\n", i, i - 1);
    append("kernel void k(global int *cell) { *cell = f%d(*cell); }", depth);
}

TEST(nesting_of_calls) { holds_up_to(1024, nested_calls, "calls nest more than 1024 deep"); }

static void nested_loops(int depth) {
    append("void inner(global int *cell, int n) {");
    for (int i = 0; i < depth; i++) {
        if (i == depth / 2) append("++*cell; } kernel void k(global int *cell) { int n = *cell;");
        append("for (int i = 0; i < n; i++) ");
    }
    append("inner(cell, n); }");
}

TEST(nesting_of_loops) { holds_up_to(128, nested_loops, "loops nest more than 128 deep"); }

static void side_entries(int count) {
    append("kernel void k(global int *cell) { int n = *cell;");
    for (int i = 0; i < count; i++) append("if (n & 2) goto b%d; a%d: n--; b%d: n ^= *cell - 1;\n", i, i, i);
    for (int i = count - 1; i >= 0; i--) append("if (n > %d) goto a%d;\n", i, i);
    append("++*cell; }");
}

TEST(jumps_into_loops) { holds_up_to(128, side_entries, "more than 128 jumps into the middle of a loop"); }

static void array_in(const char *space, int bytes) {
    append("kernel void k(global int *cell) { %s char big[%d]; big[*cell] = 2; *cell = big[*cell %% 9]; }", space,
           bytes);
}

static void private_array(int bytes) { array_in("private", bytes); }

TEST(private_memory) { holds_up_to(16 << 20, private_array, "private memory, and the limit is 16777216"); }

static void local_array(int bytes) { array_in("local", bytes); }

TEST(local_memory) { holds_up_to(256 << 10, local_array, "local memory, and the device has 262144"); }

TEST(calls_that_double_at_each_level_and_reach_a_barrier) {
    open_under_caps();
    append("void f0(global int *cell) { ++*cell; barrier(CLK_GLOBAL_MEM_FENCE); }");
    for (int i = 0; i < 40; i++) append("void f%d(global int *cell) { f%d(cell); f%d(cell); }", i + 1, i, i);
    append("kernel void k(global int *cell) { f40(cell); }");
    REQUIRE_EQUAL(try_launch(new_cell(1)), CL_OUT_OF_RESOURCES);
    REQUIRE(strstr(last_message, "grows by more than 1000000 instructions"));
}

TEST(recursion_is_refused_by_name) {
    open_under_caps();
    append("int pong(int n); int ping(int n) { return n ? pong(n - 1) : 0; } int pong(int n) { return ping(n); }"
           "kernel void k(global int *cell) { *cell = ping(*cell); }");
    REQUIRE_EQUAL(try_build(source, build_log), CL_BUILD_PROGRAM_FAILURE);
    REQUIRE(strstr(build_log, "function ping is recursive"));
}

TEST(a_header_without_end_is_not_read) {
    open_under_caps();
    struct rusage usage;
    CL(try_build("#include \"/dev/zero\"\nkernel void k() {}", build_log));
    REQUIRE(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 200 << 10);
}

TEST(size_of_a_program) {
    open_under_caps();
    size_t size = (128 << 20) + 4;
    char *code = calloc(size, 1);
    memcpy(code, &(cl_uint){0x07230203}, sizeof(cl_uint));
    code[size - 1] = ' ';
    REFUSED(CL_OUT_OF_RESOURCES, clCreateProgramWithIL, context, code, size);
    REFUSED(CL_OUT_OF_RESOURCES, clCreateProgramWithSource, context, 1, (const char **)&code, &size);
    REQUIRE(strstr(last_message, "the limit is 134217728"));
}

TEST(output_of_printf) {
    open_under_caps();
    FILE *file = tmpfile();
    dup2(fileno(file), STDOUT_FILENO);
    append("kernel void k(global int *lines) { while (printf(\"%%1023d\\n\", 0) == 0) ++*lines; }");
    cl_mem lines = new_cell(0);
    CL(try_launch(lines));
    REQUIRE_EQUAL(read_cell(lines), 16 << 10);
    REQUIRE_EQUAL(lseek(STDOUT_FILENO, 0, SEEK_END), 16 << 20);
    AWAIT(strstr(last_message, "prints past the 16 MiB"));
}

static size_t resident_mib(void) {
    size_t pages;
    FILE *sizes = fopen("/proc/self/statm", "r");
    REQUIRE(fscanf(sizes, "%*u %zu", &pages) == 1 && !fclose(sizes));
    return pages * getpagesize() >> 20;
}

TEST(the_local_memory_of_idle_kernels_stays_under_the_cap) {
    enum { LOCAL_BYTES = 240 << 10, ROOM_FOR_CODE_MIB = 150 };
    size_t cap_mib = 256 + 32 * sysconf(_SC_NPROCESSORS_ONLN), count = 2 * (cap_mib + ROOM_FOR_CODE_MIB) * 1024 / 240;
    setenv("WEFTCL_NATIVE", "off", 1);
    open_queue(0);
    char *source = malloc(count * 32 + 512), *end = source;
    end += sprintf(end, "void fill(local int *tile) { for (int i = 0; i < %d; i += 1024) tile[i] = i; }\n"
                        "#define K(n) kernel void k##n(local int *tile) { fill(tile); }\n", LOCAL_BYTES / 4);
    for (size_t i = 0; i < count; i++) end += sprintf(end, "K(%zu)\n", i);
    cl_program program = new_program(source);
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel *kernels = malloc(count * sizeof *kernels);
    CL(clCreateKernelsInProgram(program, count, kernels, NULL));
    size_t before = resident_mib();
    for (size_t i = 0; i < count; i++) {
        CL(clSetKernelArg(kernels[i], 0, LOCAL_BYTES, NULL));
        launch(kernels[i], 1);
        CL(clFinish(queue));
    }
    REQUIRE(resident_mib() < before + cap_mib + ROOM_FOR_CODE_MIB);
    free(kernels), free(source);
}
