/* Images and samplers, from the host's side. */
#include "test.h"

static const cl_image_format bytes = {CL_R, CL_UNSIGNED_INT8};
static const size_t zero[3];

static cl_mem new_image(cl_image_format format, cl_image_desc description, cl_mem_flags flags, void *host) {
    return CREATE(clCreateImage, context, flags, &format, &description, host);
}

TEST(layers_of_a_1d_array_copy_to_rows_of_a_2d_image) {
    char layers[3][8] = {"abcd....", "efgh....", "ijkl...."}, rows[5] = "";
    open_queue(0);
    cl_image_desc array = {CL_MEM_OBJECT_IMAGE1D_ARRAY, .image_width = 4, .image_array_size = 3,
                           .image_slice_pitch = 8};
    cl_image_desc plane = {CL_MEM_OBJECT_IMAGE2D, .image_width = 2, .image_height = 2};
    cl_mem source = new_image(bytes, array, CL_MEM_USE_HOST_PTR, layers),
           target = new_image(bytes, plane, 0, NULL);
    size_t origin[] = {1, 1, 0}, region[] = {2, 2, 1}, outside[] = {1, 2, 0};
    CL(clEnqueueCopyImage(queue, source, target, origin, zero, region, 0, NULL, NULL));
    CL(clEnqueueReadImage(queue, target, CL_TRUE, zero, region, 0, 0, rows, 0, NULL, NULL));
    REQUIRE(!strcmp(rows, "fgjk"));
    REQUIRE_EQUAL(clEnqueueCopyImage(queue, source, target, outside, zero, region, 0, NULL, NULL),
                  CL_INVALID_VALUE);
}

TEST(a_fill_shows_in_the_buffer_behind_the_image) {
    cl_uint pixels[2][3] = {{0}};
    open_queue(0);
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, sizeof pixels, pixels);
    cl_image_desc plane = {CL_MEM_OBJECT_IMAGE2D, .image_width = 2, .image_height = 2, .image_row_pitch = 12,
                           .buffer = buffer};
    cl_mem image = new_image((cl_image_format){CL_BGRA, CL_UNORM_INT8}, plane, 0, NULL);
    float color[] = {2, 0.2f, -1, 0.4f};
    size_t origin[] = {1, 0, 0}, region[] = {1, 2, 1}, pitch;
    CL(clEnqueueFillImage(queue, image, color, origin, region, 0, NULL, NULL));
    void *mapped = CREATE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_READ, origin, region, &pitch, NULL,
                          0, NULL, NULL);
    REQUIRE(mapped == &pixels[0][1] && pitch == 12);
    for (int y = 0; y < 2; y++) REQUIRE(!pixels[y][0] && pixels[y][1] == 0x66ff3300 && !pixels[y][2]);
    plane.image_height = 3;
    REFUSED(CL_INVALID_IMAGE_SIZE, clCreateImage, context, 0, &(cl_image_format){CL_RGBA, CL_UNORM_INT8},
            &plane, NULL);
}

TEST(a_kernel_gets_the_image_and_the_sampler) {
    float texels[] = {10, 30};
    open_queue(0);
    cl_image_desc line = {CL_MEM_OBJECT_IMAGE1D, .image_width = 2};
    cl_mem image = new_image((cl_image_format){CL_R, CL_FLOAT}, line, CL_MEM_COPY_HOST_PTR, texels),
           cell = new_cell(0);
    cl_sampler_properties properties[] = {CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_REPEAT,
                                          CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0};
    cl_sampler sampler = CREATE(clCreateSamplerWithProperties, context, properties);
    cl_kernel kernel = new_kernel("kernel void k(image1d_t image, sampler_t sampler, global int *out) {"
                                  "    *out = read_imagef(image, sampler, 1.375f).x;"
                                  "}");
    REQUIRE_EQUAL(clSetKernelArg(kernel, 0, sizeof cell, &cell), CL_INVALID_MEM_OBJECT);
    REQUIRE_EQUAL(clSetKernelArg(kernel, 1, sizeof sampler, NULL), CL_INVALID_SAMPLER);
    SET_ARG(kernel, 0, image);
    SET_ARG(kernel, 1, sampler);
    SET_ARG(kernel, 2, cell);
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(cell), 15);
}

TEST(a_copied_image_keeps_its_pitches) {
    char pixels[2][5][8] = {[1] = {[3] = "abcd"}};
    open_queue(0);
    cl_image_desc volume = {CL_MEM_OBJECT_IMAGE3D, 4, 4, 2, .image_row_pitch = 8, .image_slice_pitch = 40};
    cl_mem image = new_image(bytes, volume, CL_MEM_COPY_HOST_PTR, pixels);
    REQUIRE_EQUAL(QUERY(size_t, clGetImageInfo, image, CL_IMAGE_ROW_PITCH), 8);
    REQUIRE_EQUAL(QUERY(size_t, clGetImageInfo, image, CL_IMAGE_SLICE_PITCH), 40);
    size_t region[] = {4, 4, 2}, row, slice;
    char *mapped = CREATE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_READ, zero, region, &row, &slice,
                          0, NULL, NULL);
    REQUIRE(row == 8 && slice == 40 && !memcmp(mapped + slice + 3 * row, "abcd", 4));
}

TEST(each_order_gives_its_channels) {
    const struct {
        cl_channel_order order;
        cl_int color[4];
    } orders[] = {{CL_A, {0, 0, 0, -1}}, {CL_ARGB, {2, 3, 4, -1}}, {CL_BGRA, {3, 2, -1, 4}}};
    cl_char pixel[] = {-1, 2, 3, 4};
    open_queue(0);
    cl_kernel kernel =
        new_kernel("kernel void k(image1d_t image, global int4 *out) { *out = read_imagei(image, 0); }");
    for (int i = 0; i < 3; i++) {
        cl_int color[4];
        cl_image_desc line = {CL_MEM_OBJECT_IMAGE1D, .image_width = 1};
        cl_mem image = new_image((cl_image_format){orders[i].order, CL_SIGNED_INT8}, line,
                                 CL_MEM_COPY_HOST_PTR, pixel),
               out = new_buffer(sizeof color, NULL);
        SET_ARG(kernel, 0, image);
        SET_ARG(kernel, 1, out);
        launch(kernel, 1);
        CL(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof color, color, 0, NULL, NULL));
        REQUIRE(!memcmp(color, orders[i].color, sizeof color));
    }
}
