/* Each device of a program has a build of its own. */
#include "test.h"
#include <weftcl.h>

static const size_t one = 1;
static const char *const source = "__attribute__((reqd_work_group_size(1, 1, 1)))"
                                  "kernel void k(global int *cell) { *cell = PART; }\n"
                                  "#if PART == 2\n"
                                  "kernel void extra(void) {}\n"
                                  "kernel void differs(int a) {}\n"
                                  "#else\n"
                                  "kernel void differs(float a) {}\n"
                                  "#endif\n";
static cl_device_id halves[2];
static cl_command_queue queues[2];
static cl_mem cell;

static cl_program prepare(void) {
    open_halves(halves);
    device = halves[1];
    queues[0] = queue, queues[1] = new_queue(0);
    cell = new_cell(0);
    return new_program(source);
}

static cl_program built_for_each(cl_program program) {
    CL(clBuildProgram(program, 1, &halves[0], "-D PART=1", NULL, NULL));
    CL(clBuildProgram(program, 1, &halves[1], "-D PART=2", NULL, NULL));
    return program;
}

static cl_kernel kernel_of(cl_program program) {
    cl_kernel kernel = CREATE(clCreateKernel, program, "k");
    SET_ARG(kernel, 0, cell);
    return kernel;
}

/* What the kernel writes on a half, or the launch's error. */
static cl_int result_on(int half, cl_program program) {
    cl_kernel kernel = kernel_of(program);
    queue = queues[half];
    cl_int status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL);
    CL(clReleaseKernel(kernel));
    return status ? status : read_cell(cell);
}

TEST(options_and_status_stay_with_their_device) {
    cl_program program = built_for_each(prepare());
    REQUIRE(result_on(0, program) == 1 && result_on(1, program) == 2);
    REQUIRE_EQUAL(clBuildProgram(program, 1, &halves[1], "-D PART=oops", NULL, NULL),
                  CL_BUILD_PROGRAM_FAILURE);
    char options[32];
    CL(clGetProgramBuildInfo(program, halves[0], CL_PROGRAM_BUILD_OPTIONS, sizeof options, options, NULL));
    REQUIRE(!strcmp(options, "-D PART=1"));
    REQUIRE_EQUAL(QUERY(cl_int, clGetProgramBuildInfo, program, halves[0], CL_PROGRAM_BUILD_STATUS),
                  CL_BUILD_SUCCESS);
    REQUIRE(result_on(0, program) == 1 && result_on(1, program) == CL_INVALID_PROGRAM_EXECUTABLE);
}

TEST(a_sub_device_uses_its_parents_build_until_it_has_its_own) {
    prepare();
    device = QUERY(cl_device_id, clGetDeviceInfo, halves[0], CL_DEVICE_PARENT_DEVICE);
    context = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
    for (int i = 0; i < 2; i++) device = halves[i], queues[i] = new_queue(0);
    cell = new_cell(0);
    cl_program program = new_program(source);
    CL(clBuildProgram(program, 0, NULL, "-D PART=3", NULL, NULL));
    CL(clBuildProgram(program, 1, &halves[1], "-D PART=4", NULL, NULL));
    REQUIRE(result_on(0, program) == 3 && result_on(1, program) == 4);
    CL(clBuildProgram(program, 0, NULL, "-D PART=5", NULL, NULL));
    REQUIRE_EQUAL(result_on(1, program), 5);
}

TEST(a_kernel_must_be_the_same_on_all_devices) {
    cl_program program = built_for_each(prepare());
    REFUSED(CL_INVALID_KERNEL_DEFINITION, clCreateKernel, program, "extra");
    REFUSED(CL_INVALID_KERNEL_DEFINITION, clCreateKernel, program, "differs");
    REQUIRE_EQUAL(QUERY(size_t, clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS), 1);
}

static size_t attribute_length(cl_program program) {
    size_t size;
    CL(clGetKernelInfo(kernel_of(program), CL_KERNEL_ATTRIBUTES, 0, NULL, &size));
    return size - 1;
}

TEST(binaries_stay_with_their_device_and_have_no_attributes) {
    cl_program program = built_for_each(prepare());
    size_t sizes[2];
    CL(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL));
    const unsigned char *binaries[] = {malloc(sizes[0]), malloc(sizes[1])};
    CL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries, binaries, NULL));
    cl_program copy = CREATE(clCreateProgramWithBinary, context, 2, halves, sizes, binaries, NULL);
    CL(clBuildProgram(copy, 0, NULL, NULL, NULL, NULL));
    REQUIRE(result_on(0, copy) == 1 && result_on(1, copy) == 2);
    REQUIRE(attribute_length(program) > 0 && attribute_length(copy) == 0);

    cl_program half = CREATE(clCreateProgramWithBinary, context, 1, halves, sizes, binaries, NULL);
    REQUIRE_EQUAL(clBuildProgram(half, 1, &halves[1], NULL, NULL, NULL), CL_INVALID_DEVICE);
    REQUIRE_EQUAL(clGetProgramBuildInfo(half, halves[1], CL_PROGRAM_BUILD_LOG, 0, NULL, sizes),
                  CL_INVALID_DEVICE);
    for (int i = 0; i < 2; i++) free((void *)binaries[i]);
}

TEST(a_link_takes_each_devices_objects) {
    cl_program units[] = {prepare(), new_program("int unused(void) { return 0; }")};
    CL(clCompileProgram(units[0], 1, &halves[0], "-D PART=1", 0, NULL, NULL, NULL, NULL));
    cl_program linked = CREATE(clLinkProgram, context, 0, NULL, "", 1, units, NULL, NULL);
    REQUIRE(result_on(0, linked) == 1 && result_on(1, linked) == CL_INVALID_PROGRAM_EXECUTABLE);
    CL(clCompileProgram(units[1], 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    REFUSED(CL_INVALID_OPERATION, clLinkProgram, context, 0, NULL, "", 2, units, NULL, NULL);
    CL(clCompileProgram(units[0], 1, &halves[1], "-D PART=2", 0, NULL, NULL, NULL, NULL));
    linked = CREATE(clLinkProgram, context, 0, NULL, "", 2, units, NULL, NULL);
    REQUIRE(result_on(0, linked) == 1 && result_on(1, linked) == 2 && attribute_length(linked) > 0);
}

TEST(a_remapped_launch_runs_its_new_devices_build) {
    cl_program program = built_for_each(prepare()), partial = new_program(source);
    CL(clBuildProgram(partial, 1, &halves[0], "-D PART=7", NULL, NULL));
    weftcl_command_buffer_functions api;
    CL(weftcl_load_command_buffers(platform, &api));
    weftcl_command_buffer buffer = CREATE(api.create, 1, &queues[0], NULL);
    CL(api.nd_range_kernel(buffer, NULL, NULL, kernel_of(program), 1, NULL, &one, NULL, 0, NULL, NULL, NULL));
    weftcl_command_buffer moved = CREATE(api.remap, buffer, CL_FALSE, 1, &queues[1], 0, NULL, NULL);
    REQUIRE_EQUAL(
        api.nd_range_kernel(moved, NULL, NULL, kernel_of(partial), 1, NULL, &one, NULL, 0, NULL, NULL, NULL),
        CL_INVALID_PROGRAM_EXECUTABLE);
    CL(api.finalize(moved));
    CL(api.enqueue(0, NULL, moved, 0, NULL, NULL));
    queue = queues[1];
    REQUIRE_EQUAL(read_cell(cell), 2);
    CL(api.nd_range_kernel(buffer, NULL, NULL, kernel_of(partial), 1, NULL, &one, NULL, 0, NULL, NULL, NULL));
    REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, api.remap, buffer, CL_FALSE, 1, &queues[1], 0, NULL, NULL);
}
