/* Times launches whose arguments make them hard to analyse. Prints seconds per job. `arguments` alone lists the patterns. */
#include "common.h"

enum { ITEMS = 1 << 22, OPERATIONS = 60, LAUNCHES = 20 };

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem arrays[2];
static float numbers[ITEMS + LAUNCHES * 64];

static void launch(void) { CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){ITEMS}, NULL, 0, NULL, NULL)); }

static void launch_and_finish(void) {
    launch();
    CL(clFinish(queue));
}

/* A reversed view of shared virtual memory, given as a pointer to its last element. */
static double reversed_view(void) {
    kernel = build_kernel("kernel void k(global float *to, global const float *last) {"
                          "  int i = get_global_id(0); to[i] = last[-i]; }", "", "k");
    float *from = clSVMAlloc(context, CL_MEM_READ_WRITE, ITEMS * 4, 0), *to = clSVMAlloc(context, CL_MEM_READ_WRITE, ITEMS * 4, 0);
    CL(clEnqueueSVMMemcpy(queue, CL_TRUE, from, numbers, ITEMS * 4, 0, NULL, NULL));
    CL(clSetKernelArgSVMPointer(kernel, 0, to));
    CL(clSetKernelArgSVMPointer(kernel, 1, from + ITEMS - 1));
    double seconds = median_seconds(launch_and_finish, 1);
    CL(clEnqueueSVMMemcpy(queue, CL_TRUE, numbers, to, ITEMS * 4, 0, NULL, NULL));
    for (int i = 0; i < ITEMS; i++) REQUIRE(numbers[i] == (ITEMS - 1 - i) % 1000, "element %d is %g", i, numbers[i]);
    return seconds;
}

static int shift;

static void launch_with_shifts(void) {
    for (int step = 0; step < LAUNCHES; step++) {
        shift = (shift + 1) % (LAUNCHES * 64);
        CL(clSetKernelArg(kernel, 3, sizeof shift, &shift));
        launch();
    }
    CL(clFinish(queue));
}

/* One kernel holds many operations, of which an argument picks one. Another argument changes with each launch. */
static double changing_argument(void) {
    static char source[1 << 15];
    char *end = source + sprintf(source, "kernel void k(global float *to, global const float *from, int operation, int shift) {"
                                         "  int i = get_global_id(0); float sum = operation ? 0 : from[i + shift];");
    for (int n = 1; n < OPERATIONS; n++)
        end += sprintf(end, "if (operation == %d) for (int j = 0; j < shift %% %d; j++) sum += from[i + j * %d] * j;", n, n + 40, n);
    strcpy(end, "to[i] = sum; }");
    kernel = build_kernel(source, "", "k");
    for (int i = 0; i < 2; i++) {
        arrays[i] = new_buffer(sizeof numbers, numbers);
        CL(clSetKernelArg(kernel, i, sizeof(cl_mem), &arrays[i]));
    }
    CL(clSetKernelArg(kernel, 2, sizeof(int), &(int){0}));
    double seconds = median_seconds(launch_with_shifts, 1);
    CL(clEnqueueReadBuffer(queue, arrays[0], CL_TRUE, 0, ITEMS * 4, numbers, 0, NULL, NULL));
    for (int i = 0; i < ITEMS; i++) REQUIRE(numbers[i] == (i + shift) % 1000, "element %d is %g", i, numbers[i]);
    return seconds;
}

int main(int argc, char **argv) {
    static const struct { const char *name; double (*time)(void); } patterns[] = {
        {"reversed_view", reversed_view},
        {"changing_argument", changing_argument},
    };
    for (size_t at = 0; at < sizeof patterns / sizeof *patterns; at++) {
        if (argc == 1) puts(patterns[at].name);
        if (argc == 1 || strcmp(argv[1], patterns[at].name)) continue;
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) numbers[i] = i % 1000;
        open_device();
        queue = new_queue(0);
        printf("%.9g\n", patterns[at].time());
        return 0;
    }
    REQUIRE(argc == 1, "no pattern named %s", argv[1]);
}
