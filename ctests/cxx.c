/* The life of global objects in C++ for OpenCL. */
#include "test.h"

static void construct_and_destroy(void) {
    FILE *printed = tmpfile();
    int screen = dup(STDOUT_FILENO);
    fflush(stdout);
    REQUIRE(printed && dup2(fileno(printed), STDOUT_FILENO) >= 0);
    cl_kernel kernel = new_kernel_with("-cl-std=CLC++2021",
                                       "int made;"
                                       "struct Noisy {"
                                       "    int number;"
                                       "    Noisy() : number(++made) {}"
                                       "    ~Noisy() { printf(\"%d \", number); }"
                                       "};"
                                       "Noisy first, pair[2];"
                                       "namespace inner { static Noisy last; }"
                                       "kernel void k(global int *p) { *p = first.number + 10 * inner::last.number; first.number = 9; }");
    cl_mem cell = new_cell(0);
    cl_event gate = new_gate();
    SET_ARG(kernel, 0, cell);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){1}, NULL, 1, &gate, NULL));
    /* The destructors wait for the launch. */
    CL(clReleaseKernel(kernel));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    REQUIRE_EQUAL(read_cell(cell), 41);
    dup2(screen, STDOUT_FILENO);
    REQUIRE(!strcmp(text_of(printed), "4 3 2 9 "));
}
TEST_IN_BOTH_TIERS(global_objects_are_destroyed_in_reverse_after_the_last_launch, construct_and_destroy)

TEST(each_unit_has_its_own_constructors) {
    open_queue(0);
    cl_program units[] = {
        new_program("struct A { int v; A() : v(3) {} } a; int other(); kernel void k(global int *p) { *p = a.v * other(); }"),
        new_program("struct B { int v; B() : v(5) {} } b; int other() { return b.v; }")};
    for (int i = 0; i < 2; i++) CL(clCompileProgram(units[i], 0, NULL, "-cl-std=CLC++", 0, NULL, NULL, NULL, NULL));
    cl_program program = CREATE(clLinkProgram, context, 0, NULL, "", 2, units, NULL, NULL);
    REQUIRE_EQUAL(QUERY(size_t, clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS), 1);
    cl_kernel kernel = CREATE(clCreateKernel, program, "k");
    cl_mem cell = new_cell(0);
    SET_ARG(kernel, 0, cell);
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(cell), 15);
}
