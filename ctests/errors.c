/* Error conditions of the specification that the Khronos tests do not try. */
#include "test.h"

static const size_t zero[3];
static const cl_image_format rgba = {CL_RGBA, CL_UNORM_INT8};
static const cl_image_desc plane = {CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 4};
static char pixels[1024];

TEST(objects_of_another_context) {
    open_device();
    cl_mem buffer = new_cell(0);
    cl_sampler sampler = CREATE(clCreateSamplerWithProperties, context, NULL);
    cl_program unit = new_program("");
    CL(clCompileProgram(unit, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    open_device();
    cl_kernel kernel = new_kernel("kernel void k(global int *p, sampler_t s) {}");
    REQUIRE_EQUAL(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), CL_INVALID_CONTEXT);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 1, sizeof sampler, &sampler), CL_INVALID_CONTEXT);
    REQUIRE_EQUAL(
        clCompileProgram(new_program(""), 0, NULL, "", 1, &unit, &(const char *){"a.h"}, NULL, NULL),
        CL_INVALID_CONTEXT);
    REFUSED(CL_INVALID_CONTEXT, clLinkProgram, context, 0, NULL, "", 1, &unit, NULL, NULL);
}

TEST(image_arguments) {
    open_device();
    cl_kernel kernel = new_kernel("kernel void k(image2d_depth_t image) {}");
    cl_mem colours = CREATE(clCreateImage, context, 0, &rgba, &plane, NULL),
           depths = CREATE(clCreateImage, context, 0, &(cl_image_format){CL_DEPTH, CL_FLOAT}, &plane, NULL);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 0, sizeof colours, NULL), CL_INVALID_MEM_OBJECT);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 0, sizeof colours, &colours), CL_INVALID_MEM_OBJECT);
    SET_ARG(kernel, 0, depths);
}

TEST(shapes_of_images) {
    open_queue(0);
    cl_image_desc shape = plane;
    shape.image_width = 0;
    REFUSED(CL_INVALID_IMAGE_SIZE, clCreateImage, context, 0, &rgba, &shape, NULL);
    shape = (cl_image_desc){CL_MEM_OBJECT_IMAGE3D, 4, 4, 2, .image_slice_pitch = 68};
    REFUSED(CL_INVALID_IMAGE_DESCRIPTOR, clCreateImage, context, CL_MEM_COPY_HOST_PTR, &rgba, &shape, pixels);

    shape = plane;
    shape.buffer = new_buffer(sizeof pixels, NULL);
    REFUSED(CL_INVALID_VALUE, clCreateImage, context, CL_MEM_USE_HOST_PTR, &rgba, &shape, pixels);
    shape.image_row_pitch = 18;
    REFUSED(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, clCreateImage, context, 0, &rgba, &shape, NULL);
    shape.image_row_pitch = 0;
    shape.buffer = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, 64, (char *)malloc(65) + 1);
    REFUSED(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, clCreateImage, context, 0, &rgba, &shape, NULL);

    cl_mem image = CREATE(clCreateImage, context, 0, &rgba, &plane, NULL);
    REQUIRE_EQUAL(
        clEnqueueReadImage(queue, image, CL_TRUE, zero, (size_t[]){4, 4, 1}, 0, 64, pixels, 0, NULL, NULL),
        CL_INVALID_VALUE);
}

TEST(a_forbidden_map_is_named_before_a_missing_pitch) {
    open_queue(0);
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_HOST_READ_ONLY, &rgba, &plane, NULL);
    size_t region[] = {1, 1, 1};
    REFUSED(CL_INVALID_OPERATION, clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_WRITE, zero, region, NULL,
            NULL, 0, NULL, NULL);
}

TEST(two_pitches_in_one_buffer) {
    open_queue(0);
    cl_mem buffer = new_buffer(4096, NULL);
    size_t beyond[] = {2048, 0, 0}, region[] = {8, 2, 1};
    const struct {
        size_t row, slice;
        cl_int status;
    } targets[] = {{32, 64, CL_INVALID_VALUE}, {16, 128, CL_INVALID_VALUE}, {16, 64, CL_SUCCESS}};
    for (int i = 0; i < 3; i++) {
        REQUIRE_EQUAL(clEnqueueCopyBufferRect(queue, buffer, buffer, zero, beyond, region, 16, 64,
                                              targets[i].row, targets[i].slice, 0, NULL, NULL),
                      targets[i].status);
    }
}

TEST(too_little_svm) {
    open_queue(0);
    void *svm = clSVMAlloc(context, 0, 32, 0);
    REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 33, svm);
    REFUSED(CL_INVALID_IMAGE_SIZE, clCreateImage, context, CL_MEM_USE_HOST_PTR, &rgba, &plane, svm);
    REQUIRE_EQUAL(clEnqueueSVMMemcpy(queue, CL_TRUE, NULL, NULL, 0, 0, NULL, NULL), CL_INVALID_VALUE);
    CL(clEnqueueSVMMemcpy(queue, CL_TRUE, svm, svm, 0, 0, NULL, NULL));
}

TEST(a_module_that_is_cut_short) {
    open_device();
    cl_uint words[] = {0x07230203, 0x10000, 0, 1, 0, 2 << 16 | 17, 6};
    REFUSED(CL_INVALID_VALUE, clCreateProgramWithIL, context, words, sizeof words - 4);
    CREATE(clCreateProgramWithIL, context, words, sizeof words);
}

TEST(a_null_global_size_is_no_error) {
    open_queue(0);
    const char *options[] = {"-cl-std=CL1.2", "-cl-std=CL3.0"};
    cl_mem cell = new_cell(0);
    for (int i = 0; i < 2; i++) {
        cl_program program = new_program("kernel void k(global int *cell) { *cell = 1; }");
        CL(clBuildProgram(program, 0, NULL, options[i], NULL, NULL));
        cl_kernel kernel = CREATE(clCreateKernel, program, "k");
        SET_ARG(kernel, 0, cell);
        for (cl_uint dimensions = 1; dimensions <= 3; dimensions++)
            CL(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, NULL, (size_t[]){2, 2, 2}, 0, NULL,
                                      NULL));
    }
    REQUIRE_EQUAL(read_cell(cell), 0);
}
