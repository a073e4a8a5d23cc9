/* Sources as editors and file readers deliver them build as clean ones do. */
#include "test.h"

typedef struct {
    const char *text;
    size_t length;
} Fragment;

#define WITH_NUL(text) \
    { text, sizeof text }
#define BOM "\xef\xbb\xbf"

static void require_seven(cl_uint count, const Fragment *fragments) {
    const char *texts[4];
    size_t lengths[4];
    for (cl_uint i = 0; i < count; i++) texts[i] = fragments[i].text, lengths[i] = fragments[i].length;
    open_queue(0);
    cl_program program = CREATE(clCreateProgramWithSource, context, count, texts, lengths);
    CL(clBuildProgram(program, 0, NULL, "-Werror", NULL, NULL));
    cl_kernel kernel = CREATE(clCreateKernel, program, "k");
    cl_mem cell = new_cell(0);
    SET_ARG(kernel, 0, cell);
    launch(kernel, 1);
    REQUIRE_EQUAL(read_cell(cell), 7);
}

TEST(a_file_from_windows) {
    require_seven(
        1, (Fragment[]){WITH_NUL(
               BOM "#define N \\\r\n 7\r\n// caf\xe9\r\nkernel void k(global int *v) { *v = N; }\r\n\x1a")});
}

TEST(whole_files_as_fragments) {
    require_seven(2, (Fragment[]){WITH_NUL(BOM "#define N 7\n"),
                                  WITH_NUL(BOM "kernel void k(global int *v) { *v = N; }")});
}

TEST(fragments_that_split_words) {
    require_seven(3, (Fragment[]){{"kerXX", 3}, {"nel void k(global in", 0}, WITH_NUL("t *v) { *v = 7; }")});
}
