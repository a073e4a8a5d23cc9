/* The host's access to program-scope variables. */
#include "test.h"

typedef cl_int(CL_API_CALL *access_function)(cl_command_queue, cl_program, const char *, cl_bool, size_t, size_t, void *, cl_uint,
                                             const cl_event *, cl_event *);
#define ACCESS(verb) ((access_function)clGetExtensionFunctionAddressForPlatform(platform, "clEnqueue" #verb "GlobalVariableINTEL"))

static const char *source = "global int counts[3] = {1, 2, 3}; constant int fixed = 7;"
                            "kernel void k(global int *p) { counts[2] += counts[1] * fixed; *p = counts[0]; }";

static void exchange_with_a_kernel(void) {
    cl_kernel kernel = new_kernel_with("-cl-std=CL2.0", source);
    cl_program program = QUERY(cl_program, clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
    cl_mem cell = new_cell(0);
    cl_int ten = 10, counts[3] = {0};
    cl_event gate = new_gate(), read;
    SET_ARG(kernel, 0, cell);
    CL(ACCESS(Write)(queue, program, "counts", CL_FALSE, sizeof ten, sizeof ten, &ten, 0, NULL, NULL));
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(cell), 1);
    CL(ACCESS(Read)(queue, program, "counts", CL_FALSE, sizeof counts, 0, counts, 1, &gate, &read));
    /* The read keeps the variable alive. */
    CL(clReleaseKernel(kernel));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clWaitForEvents(1, &read));
    REQUIRE(counts[0] == 1 && counts[1] == 10 && counts[2] == 73);
    REQUIRE_EQUAL(QUERY(cl_command_type, clGetEventInfo, read, CL_EVENT_COMMAND_TYPE), 0x418E);
}
TEST_IN_BOTH_TIERS(the_host_writes_and_reads_what_a_kernel_uses, exchange_with_a_kernel)

TEST(a_bad_access_is_refused) {
    open_queue(0);
    cl_program program = new_program(source);
    cl_int value = 0;
#define TRY(verb, name, offset, pointer) ACCESS(verb)(queue, program, name, CL_TRUE, sizeof value, offset, pointer, 0, NULL, NULL)
    REQUIRE_EQUAL(TRY(Read, "counts", 0, &value), CL_INVALID_PROGRAM_EXECUTABLE);
    CL(clBuildProgram(program, 0, NULL, "-cl-std=CL2.0", NULL, NULL));
    REQUIRE_EQUAL(TRY(Read, "count", 0, &value), CL_INVALID_ARG_VALUE);
    REQUIRE_EQUAL(TRY(Read, NULL, 0, &value), CL_INVALID_VALUE);
    REQUIRE_EQUAL(TRY(Read, "counts", 0, NULL), CL_INVALID_VALUE);
    REQUIRE_EQUAL(TRY(Write, "counts", 9, &value), CL_INVALID_VALUE);
    REQUIRE_EQUAL(TRY(Write, "counts", SIZE_MAX - 1, &value), CL_INVALID_VALUE);
    REQUIRE_EQUAL(TRY(Write, "fixed", 0, &value), CL_INVALID_OPERATION);
    CL(TRY(Read, "fixed", 0, &value));
    REQUIRE_EQUAL(value, 7);
}
