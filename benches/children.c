/* Times device-side enqueue and pipes. Prints seconds per child or per packet; `children` alone lists the patterns. */
#include "common.h"

static const char *source =
    "#define ENQUEUE(items, ...) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(items), __VA_ARGS__)\n"
    "kernel void fan_out(global uint *n) { size_t i = get_global_id(0); ENQUEUE(1, ^{ n[i] += 1; }); }\n"
    "void step(global uint *n, uint i) { n[i] += 1; if (i) ENQUEUE(1, ^{ step(n, i - 1); }); }\n"
    "kernel void chain(global uint *n) { step(n, COUNT - 1); }\n"
    "kernel void send(write_only pipe uint p) { uint i = get_global_id(0); write_pipe(p, &i); }\n"
    "kernel void receive(read_only pipe uint p, global uint *n) { uint i; if (!read_pipe(p, &i)) n[i] += 1; }\n"
    "kernel void send_all(write_only pipe uint p) {\n"
    "    reserve_id_t id = work_group_reserve_write_pipe(p, get_local_size(0));\n"
    "    uint i = get_global_id(0);\n"
    "    write_pipe(p, id, get_local_id(0), &i);\n"
    "    work_group_commit_write_pipe(p, id);\n"
    "}\n"
    "kernel void receive_all(read_only pipe uint p, global uint *n) {\n"
    "    reserve_id_t id = work_group_reserve_read_pipe(p, get_local_size(0));\n"
    "    uint i;\n"
    "    if (!read_pipe(p, id, get_local_id(0), &i)) n[i] += 1;\n"
    "    work_group_commit_read_pipe(p, id);\n"
    "}\n";

static const struct {
    const char *name, *sender, *kernel;
    size_t count, items;
} patterns[] = {
    {"children_at_once", NULL, "fan_out", 1024, 1024},
    {"children_in_a_chain", NULL, "chain", 256, 1},
    {"packets", "send", "receive", 1 << 18, 1 << 18},
    {"reserved_packets", "send_all", "receive_all", 1 << 18, 1 << 18},
};

static cl_command_queue queue;
static cl_kernel sender, kernel;
static size_t items;
static cl_uint passes;

static void pass(void) {
    size_t group = items < 256 ? items : 256;
    if (sender) CL(clEnqueueNDRangeKernel(queue, sender, 1, NULL, &items, &group, 0, NULL, NULL));
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
    CL(clFinish(queue));
    passes++;
}

int main(int argc, char **argv) {
    for (size_t p = 0; p < sizeof patterns / sizeof *patterns; p++) {
        if (argc == 1) puts(patterns[p].name);
        if (argc == 1 || strcmp(argv[1], patterns[p].name)) continue;
        size_t count = patterns[p].count;
        char options[64];
        cl_int error;
        snprintf(options, sizeof options, "-cl-std=CL2.0 -DCOUNT=%zu", count);
        open_device();
        queue = new_queue(0), items = patterns[p].items;
        cl_uint *counts = calloc(count, sizeof *counts);
        cl_mem buffer = new_buffer(count * sizeof *counts, counts);
        kernel = build_kernel(source, options, patterns[p].kernel);
        if (patterns[p].sender) {
            cl_mem pipe = clCreatePipe(context, 0, sizeof *counts, count, NULL, &error);
            CL(error);
            sender = build_kernel(source, options, patterns[p].sender);
            CL(clSetKernelArg(sender, 0, sizeof pipe, &pipe));
            CL(clSetKernelArg(kernel, 0, sizeof pipe, &pipe));
        } else {
            new_queue(CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        }
        CL(clSetKernelArg(kernel, !!sender, sizeof buffer, &buffer));
        double seconds = median_seconds(pass, 0.8);
        CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, count * sizeof *counts, counts, 0, NULL, NULL));
        for (size_t i = 0; i < count; i++) REQUIRE(counts[i] == passes, "element %zu is %u, not %u", i, counts[i], passes);
        printf("%.9g\n", seconds / count);
        return 0;
    }
    REQUIRE(argc == 1, "no pattern named %s", argv[1]);
}
