/* A program that calls the command-buffer functions in their old form, without the setting for it. */
#include "test.h"
#include <weftcl.h>

/* Whatever follows the old arguments is left over from other calls, so each call is tried with several
 * values. */
#define OLD(name, ...)                                                                                       \
    ((cl_int(*)(void *, void *, ...))clGetExtensionFunctionAddressForPlatform(platform, name))(buffer, NULL, \
                                                                                               __VA_ARGS__)
#define RECORD(name, ...) REQUIRE(OLD(name, __VA_ARGS__ waits, list, point, NULL, leftover) < 0)

static const size_t zero[3], region[] = {1, 1, 1}, none = 0, four = 4;
static weftcl_command_buffer_functions api;
static weftcl_command_buffer buffer;
static weftcl_sync_point first;
static FILE *messages;

static void prepare(void) {
    messages = capture_messages();
    open_queue(0);
    CL(weftcl_load_command_buffers(platform, &api));
    cl_ulong mutable[] = {WEFTCL_COMMAND_BUFFER_FLAGS, WEFTCL_COMMAND_BUFFER_MUTABLE, 0};
    buffer = CREATE(api.create, 1, &queue, mutable);
    CL(api.barrier(buffer, NULL, (cl_ulong[]){0}, 0, NULL, &first, NULL));
}

static void require_advice(int times) {
    REQUIRE_EQUAL(count_in(messages, "WEFTCL_COMMAND_BUFFER_ABI"), times);
}

TEST(every_recording_call_is_refused_and_the_setting_is_named_once) {
    prepare();
    cl_image_desc line = {CL_MEM_OBJECT_IMAGE1D, .image_width = 1};
    cl_mem cell = new_cell(0),
           image = CREATE(clCreateImage, context, 0, &(cl_image_format){CL_R, CL_FLOAT}, &line, NULL);
    cl_ulong *svm = clSVMAlloc(context, 0, 64, 0), host[4] = {0};
    for (int variant = 0; variant < 8; variant++) {
        weftcl_sync_point out, *point = variant & 1 ? &out : NULL, *list = variant & 2 ? &first : NULL;
        size_t waits = !!list, leftover = variant & 4 ? 0xdead : 0;
        RECORD("clCommandCopyBufferKHR", cell, cell, none, none, four, );
        RECORD("clCommandCopyBufferRectKHR", cell, cell, zero, zero, region, none, none, none, none, );
        RECORD("clCommandCopyBufferToImageKHR", cell, image, none, zero, region, );
        RECORD("clCommandCopyImageKHR", image, image, zero, zero, region, );
        RECORD("clCommandCopyImageKHR", NULL, image, zero, zero, region, );
        RECORD("clCommandCopyImageToBufferKHR", image, cell, zero, region, none, );
        RECORD("clCommandFillBufferKHR", cell, host, four, none, four, );
        RECORD("clCommandFillImageKHR", image, host, zero, region, );
        RECORD("clCommandSVMMemcpyKHR", svm, host, four, );
        RECORD("clCommandSVMMemcpyKHR", host, svm, four, );
        RECORD("clCommandSVMMemFillKHR", svm, host, four, four, );
        /* With nothing but nulls, a barrier means the same in both forms. */
        if (variant) RECORD("clCommandBarrierWithWaitListKHR", );
    }
    require_advice(1);
    weftcl_sync_point next;
    CL(api.barrier(buffer, NULL, NULL, 0, NULL, &next, NULL));
    REQUIRE_EQUAL(next, first + 1);
}

TEST(a_barrier_that_only_asks_for_its_sync_point_gets_the_advice) {
    prepare();
    REQUIRE(OLD("clCommandBarrierWithWaitListKHR", none, NULL, &first, NULL, none) < 0);
    require_advice(1);
}

TEST(an_update_is_refused) {
    prepare();
    CL(api.finalize(buffer));
    cl_int (*update)(void *, void *, size_t, size_t) =
        clGetExtensionFunctionAddressForPlatform(platform, "clUpdateMutableCommandsKHR");
    REQUIRE_EQUAL(update(buffer, (cl_ulong[4]){0}, 8, 8), CL_INVALID_VALUE);
    require_advice(1);
}

TEST(a_mistake_in_the_current_form_gets_no_advice) {
    prepare();
    cl_mem cell = new_cell(0);
    REQUIRE(api.fill_buffer(buffer, NULL, (cl_ulong[]){1, 1, 0}, cell, zero, 4, 0, 4, 0, NULL, NULL, NULL) <
            0);
    REQUIRE(api.fill_buffer(buffer, NULL, NULL, cell, zero, 4, 0, 4, 1, NULL, NULL, NULL) < 0);
    require_advice(0);
}
