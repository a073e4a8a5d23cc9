/* Frames pass through one small tile buffer: copy in, compute, copy out, for each tile.
 * The commands are enqueued anew for each frame, then recorded once and replayed. */
#include "common.h"
#include <weftcl.h>

enum { FRAMES = 50, TILES = 64, TILE = 1024, TILE_BYTES = TILE * sizeof(cl_uint) };

static const size_t items = TILE;
static cl_uint pixels[TILES * TILE];
static cl_command_queue queue;
static cl_kernel brighten;
static cl_mem frame_in, frame_out, tile;
static weftcl_command_buffer_functions commands;
static weftcl_command_buffer recorded;

static void enqueue_frame(void) {
    for (size_t at = 0; at < sizeof pixels; at += TILE_BYTES) {
        CL(clEnqueueCopyBuffer(queue, frame_in, tile, at, 0, TILE_BYTES, 0, NULL, NULL));
        CL(clEnqueueNDRangeKernel(queue, brighten, 1, NULL, &items, NULL, 0, NULL, NULL));
        CL(clEnqueueCopyBuffer(queue, tile, frame_out, 0, at, TILE_BYTES, 0, NULL, NULL));
    }
}

/* The queue is in order, so the commands need no sync points. */
static void record_frame(void) {
    CL(weftcl_load_command_buffers(platform, &commands));
    recorded = CREATE(commands.create, 1, &queue, NULL);
    for (size_t at = 0; at < sizeof pixels; at += TILE_BYTES) {
        CL(commands.copy_buffer(recorded, NULL, NULL, frame_in, tile, at, 0, TILE_BYTES, 0, NULL, NULL,
                                NULL));
        CL(commands.nd_range_kernel(recorded, NULL, NULL, brighten, 1, NULL, &items, NULL, 0, NULL, NULL,
                                    NULL));
        CL(commands.copy_buffer(recorded, NULL, NULL, tile, frame_out, 0, at, TILE_BYTES, 0, NULL, NULL,
                                NULL));
    }
    CL(commands.finalize(recorded));
}

static void replay_frame(void) { CL(commands.enqueue(0, NULL, recorded, 0, NULL, NULL)); }

/* Checks every frame, and gives the mean time of one. */
static double run(void (*process)(void)) {
    double total = 0;
    for (cl_uint frame = 0; frame < FRAMES; frame++) {
        for (cl_uint i = 0; i < TILES * TILE; i++) pixels[i] = frame * i;
        CL(clEnqueueWriteBuffer(queue, frame_in, CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL));
        double start = milliseconds();
        process();
        CL(clFinish(queue));
        total += milliseconds() - start;
        CL(clEnqueueReadBuffer(queue, frame_out, CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL));
        for (cl_uint i = 0; i < TILES * TILE; i++) REQUIRE_EQUAL(pixels[i], frame * i + 16);
    }
    return total / FRAMES;
}

int main(void) {
    open_device();
    queue = new_queue(0);
    brighten = new_kernel("kernel void brighten(global uint *tile) { tile[get_global_id(0)] += 16; }");
    frame_in = new_buffer(sizeof pixels, NULL);
    frame_out = new_buffer(sizeof pixels, NULL);
    tile = new_buffer(TILE_BYTES, NULL);
    SET_ARG(brighten, 0, tile);

    printf("enqueued  %6.3f ms per frame\n", run(enqueue_frame));
    record_frame();
    printf("replayed  %6.3f ms per frame\n", run(replay_frame));
    CL(commands.release(recorded));
    release_buffers(3, (cl_mem[]){frame_in, frame_out, tile});
    CL(clReleaseKernel(brighten));
    close_device(queue);
}
