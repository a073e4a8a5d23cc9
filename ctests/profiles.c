/* What a device does while it stands in for a GPU. */
#include "test.h"
#include <math.h>

enum { COUNT = 256, BYTES = COUNT * sizeof(cl_int) };
static cl_int host[COUNT];

static void stand_in_for(const char *profile) {
    setenv("WEFTCL_PROFILE", profile, 1);
    for (int i = 0; i < COUNT; i++) host[i] = 1;
    open_queue(0);
}

static cl_kernel built_with(const char *source, const char *options) {
    cl_program program = new_program(source);
    CL(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return CREATE(clCreateKernel, program, "k");
}

static const char *TWICE = "kernel void k(global int *cells) { cells[get_global_id(0)] *= 2; }";

static void double_all(cl_mem cells) {
    cl_kernel kernel = new_kernel(TWICE);
    SET_ARG(kernel, 0, cells);
    launch(kernel, COUNT);
    CL(clFinish(queue));
}

static cl_int *map(cl_mem cells, cl_map_flags flags) {
    return CREATE(clEnqueueMapBuffer, queue, cells, CL_TRUE, flags, 0, BYTES, 0, NULL, NULL);
}

static void unmap(cl_mem cells, void *mapped) {
    CL(clEnqueueUnmapMemObject(queue, cells, mapped, 0, NULL, NULL));
    CL(clFinish(queue));
}

static void require_refusal(const char *source, const char *text) {
    char log[4096];
    REQUIRE_EQUAL(try_build(source, log), CL_BUILD_PROGRAM_FAILURE);
    REQUIRE(strstr(log, text) || !puts(log));
}

TEST(the_device_answers_as_the_gpu_and_the_platform_as_itself) {
    stand_in_for("nvidia");
    char text[4096];
    CL(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof text, text, NULL));
    REQUIRE(strstr(text, "cl_nv_device_attribute_query") && !strstr(text, "fp16") && !strstr(text, "_gl_"));
    CL(clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof text, text, NULL));
    REQUIRE(strstr(text, "OpenCL 3.0 WeftCL"));
    REQUIRE_EQUAL(QUERY(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE), CL_DEVICE_TYPE_GPU);
    REQUIRE_EQUAL(QUERY(cl_uint, clGetDeviceInfo, device, 0x4003 /* CL_DEVICE_WARP_SIZE_NV */), 32);
    REQUIRE(!clGetExtensionFunctionAddressForPlatform(platform, "clDeviceMemAllocINTEL"));
    built_with(TWICE, "-cl-nv-verbose -cl-nv-arch sm_90 -DX");
}

TEST(a_profile_that_cannot_be_read_leaves_no_device) {
    setenv("WEFTCL_PROFILE", "nowhere.json", 1);
    FILE *messages = capture_messages();
    CL(clGetPlatformIDs(1, &platform, NULL));
    REQUIRE_EQUAL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), CL_DEVICE_NOT_FOUND);
    REQUIRE(count_in(messages, "\"nowhere.json\" cannot be used"));
}

TEST(each_device_has_its_own_memory) {
    setenv("WEFTCL_DEVICES", "2", 1);
    stand_in_for("minimal");
    cl_device_id both[3];
    cl_uint count;
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 3, both, &count));
    REQUIRE(count == 2 && both[0] != both[1]);
    REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, (32 << 20) + 1, NULL);
    cl_mem last;
    for (int i = 0; i < 4; i++) last = new_buffer(32 << 20, NULL);
    REFUSED(CL_MEM_OBJECT_ALLOCATION_FAILURE, clCreateBuffer, context, 0, 1, NULL);
    CREATE(clCreateBuffer, CREATE(clCreateContext, NULL, 1, &both[1], NULL, NULL), 0, 32 << 20, NULL);
    CL(clReleaseMemObject(last));
    new_buffer(32 << 20, NULL);
}

TEST(a_build_keeps_to_the_features_and_limits) {
    stand_in_for("minimal");
    require_refusal("kernel void k(global double *x) { *x = 1; }", "double");
    require_refusal("void f(int *p) {} kernel void k(global int *x) { f(x); }", "address space");
    require_refusal("kernel void k(global int *x) { *x = sub_group_reduce_add(*x); }", "the profile minimal lacks");
    require_refusal("constant int t[20000] = {1}; kernel void k(global int *x) { *x = t[*x]; }",
                    "80000 bytes of constant memory, and the profile minimal has 65536");
    require_refusal("typedef struct { int x[300]; } S; kernel void k(S s) {}", "1200 bytes of arguments");
    cl_program program = new_program(TWICE);
    REQUIRE_EQUAL(clBuildProgram(program, 0, NULL, "-cl-std=CL2.0", NULL, NULL), CL_INVALID_BUILD_OPTIONS);
    require_working_context();
}

static cl_int try_launch(cl_kernel kernel, size_t depth, size_t local_depth) {
    size_t global[] = {1, 1, depth}, local[] = {1, 1, local_depth};
    return clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, local_depth ? local : NULL, 0, NULL, NULL);
}

TEST(a_launch_keeps_to_the_limits) {
    stand_in_for("nvidia");
    cl_kernel kernel = built_with("kernel void k(global int *x, local int *t, constant int *c) {"
                                  "if (!get_global_id(2)) *x = get_local_size(2); }", "-cl-std=CL3.0");
    cl_mem cell = new_cell(0), large = new_buffer(65540, NULL);
    SET_ARG(kernel, 0, cell);
    SET_ARG(kernel, 2, cell);
    CL(clSetKernelArg(kernel, 1, 48 << 10, NULL));
    size_t reported;
    CL(clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof reported, &reported, NULL));
    REQUIRE_EQUAL(reported, 256);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1024}, &(size_t){1024}, 0, NULL, NULL));
    CL(try_launch(kernel, 4096, 0));
    REQUIRE(read_cell(cell) <= 64);
    REQUIRE_EQUAL(try_launch(kernel, 128, 128), CL_INVALID_WORK_ITEM_SIZE);
    REQUIRE_EQUAL(try_launch(kernel, 100, 64), CL_INVALID_WORK_GROUP_SIZE);
    SET_ARG(kernel, 2, large);
    REQUIRE_EQUAL(try_launch(kernel, 64, 64), CL_OUT_OF_RESOURCES);
    SET_ARG(kernel, 2, cell);
    CL(clSetKernelArg(kernel, 1, 49 << 10, NULL));
    REQUIRE_EQUAL(try_launch(kernel, 64, 64), CL_OUT_OF_RESOURCES);
}

TEST(objects_keep_to_the_limits) {
    stand_in_for("apple");
    cl_mem whole = new_buffer(1 << 16, NULL);
    REFUSED(CL_MISALIGNED_SUB_BUFFER_OFFSET, clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
            &(cl_buffer_region){128, 4});
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 100, .image_height = 2, .buffer = whole};
    REFUSED(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, clCreateImage, context, 0, &(cl_image_format){CL_R, CL_FLOAT}, &shape, NULL);
    cl_queue_properties unordered[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    REFUSED(CL_INVALID_QUEUE_PROPERTIES, clCreateCommandQueueWithProperties, context, device, unordered);
    REQUIRE(!clSVMAlloc(context, 0, 4, 0));
}

TEST(the_hosts_array_changes_only_with_a_map) {
    stand_in_for("nvidia");
    cl_mem cells = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, host);
    REQUIRE(QUERY(void *, clGetMemObjectInfo, cells, CL_MEM_HOST_PTR) == host);
    host[0] = 3;
    double_all(cells);
    REQUIRE_EQUAL(host[0], 3);
    host[0] = 100;
    double_all(cells);
    REQUIRE(map(cells, CL_MAP_READ) == host);
    REQUIRE_EQUAL(host[0], 12);
}

TEST(only_a_map_for_writing_is_copied_back) {
    stand_in_for("nvidia");
    cl_mem cells = new_buffer(BYTES, host);
    cl_int *mapped = map(cells, CL_MAP_READ);
    mapped[0] = 5;
    unmap(cells, mapped);
    REQUIRE_EQUAL(read_cell(cells), 1);
    mapped = map(cells, CL_MAP_WRITE);
    mapped[0] += 6;
    REQUIRE_EQUAL(read_cell(cells), 1);
    unmap(cells, mapped);
    mapped[0] = 9;
    REQUIRE_EQUAL(read_cell(cells), 7);
    REQUIRE(map(cells, CL_MAP_WRITE_INVALIDATE_REGION)[1] != 1);
}

TEST(a_map_of_an_image_copies_its_region_alone) {
    stand_in_for("amd");
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_USE_HOST_PTR, &(cl_image_format){CL_R, CL_SIGNED_INT32}, &shape, host);
    size_t pitch, origin[] = {2, 1, 0}, region[] = {2, 2, 1}, start[3] = {0}, whole[] = {16, 16, 1};
    cl_int *mapped = CREATE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_WRITE, origin, region, &pitch, NULL, 0, NULL, NULL);
    REQUIRE(mapped == host + 18 && pitch == 64);
    mapped[17] = mapped[2] = 8;
    unmap(image, mapped);
    cl_int pixels[COUNT];
    CL(clEnqueueReadImage(queue, image, CL_TRUE, start, whole, 0, 0, pixels, 0, NULL, NULL));
    REQUIRE(pixels[35] == 8 && pixels[20] == 1);
}

TEST(coarse_svm_is_the_hosts_only_while_it_is_mapped) {
    stand_in_for("nvidia");
    volatile cl_int *cells = clSVMAlloc(context, 0, BYTES, 0);
    cl_kernel kernel = new_kernel(TWICE);
    CL(clEnqueueSVMMemcpy(queue, CL_TRUE, (void *)cells, host, BYTES, 0, NULL, NULL));
    REQUIRE(cells[0] != 1);
    cells[0] = 50;
    CL(clSetKernelArgSVMPointer(kernel, 0, (void *)cells));
    launch(kernel, COUNT);
    CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, (void *)cells, 8, 0, NULL, NULL));
    REQUIRE(cells[0] == 2 && cells[2] != 2);
    cells[1] = 7;
    CL(clEnqueueSVMUnmap(queue, (void *)cells, 0, NULL, NULL));
    CL(clEnqueueSVMMemcpy(queue, CL_TRUE, host, (void *)cells, BYTES, 0, NULL, NULL));
    REQUIRE(host[0] == 2 && host[1] == 7 && host[2] == 2);
}

static float value_of(const char *expression, const char *options, float x, float y) {
    char source[400];
    snprintf(source, sizeof source, "kernel void k(global float *p) { float x = p[0], y = p[1]; *p = %s; }", expression);
    cl_kernel kernel = built_with(source, options);
    cl_mem cells = new_buffer(8, (float[]){x, y});
    SET_ARG(kernel, 0, cells);
    launch(kernel, 1);
    CL(clEnqueueReadBuffer(queue, cells, CL_TRUE, 0, sizeof x, &x, 0, NULL, NULL));
    return x;
}

/* The expected values are an H100's. */
static void check_arithmetic(int is_native) {
    setenv("WEFTCL_NATIVE", is_native ? "always" : "off", 1);
    stand_in_for("nvidia");
    REQUIRE(value_of("x / y", "", 41, 41) < 1);
    REQUIRE(value_of("x / y", "-cl-fp32-correctly-rounded-divide-sqrt", 41, 41) == 1);
    REQUIRE(value_of("x / y", "", 1e38f, 2e38f) == 0.5f);
    REQUIRE(value_of("sqrt(x)", "", 1681, 0) == 41);
    REQUIRE(value_of("x * y", "", 1e-30f, 1e-10f) > 0);
    REQUIRE(value_of("x * y", "-cl-denorms-are-zero", 1e-30f, 1e-10f) == 0);
    REQUIRE(value_of("x * y", "-cl-fast-relaxed-math", 1e-40f, 1e10f) == 0);
    REQUIRE(value_of("x != x", "-cl-fast-relaxed-math", NAN, 0) == 1);
    REQUIRE(value_of("x - x", "-cl-finite-math-only", INFINITY, 0) == 0);
    REQUIRE(value_of("mul24((int)x, 3)", "", 2e7f, 0) == 9668352);
    double error = fabs(value_of("native_sin(x)", "", 22000.25f, 0) - sin(22000.25));
    REQUIRE(error > 1e-5 && error < 2.5e-3);
}

TEST(arithmetic_is_as_loose_as_the_gpus) { REQUIRE(!run_child(check_arithmetic, 0) && !run_child(check_arithmetic, 1)); }

static void check_lanes(int is_native) {
    setenv("WEFTCL_NATIVE", is_native ? "always" : "off", 1);
    stand_in_for("nvidia");
    cl_kernel kernel = new_kernel("kernel void k(global int *cells) { volatile local int sums[64]; int own = get_local_id(0);"
                                  "sums[own] = own; barrier(CLK_LOCAL_MEM_FENCE);"
                                  "if (own < 32) for (int step = 32; step; step /= 2) sums[own] += sums[own + step];"
                                  "if (!own) *cells = sums[0]; }");
    cl_mem cell = new_cell(0);
    SET_ARG(kernel, 0, cell);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){64}, &(size_t){64}, 0, NULL, NULL));
    REQUIRE_EQUAL(read_cell(cell), 63 * 32);
}

TEST(a_warp_moves_in_step) { REQUIRE(!run_child(check_lanes, 0) && !run_child(check_lanes, 1)); }
