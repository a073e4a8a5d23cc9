// Launches a kernel, and prints the sum of the words in its first argument:
//
//     host FILE KERNEL[,KERNEL]... GLOBAL LOCAL ARGUMENT...
//
// The file is OpenCL C, or SPIR-V if it ends in .spv. Sizes are X, X,Y or X,Y,Z. $OPTIONS has the build options.
// An argument is one of these. Memory holds 0, 1, 2 and so on.
//
//     ints:COUNT  floats:COUNT  int:VALUE  local:BYTES  image:WIDTH,HEIGHT  sampler
//     part:COUNT    the second half of the first argument, as a sub-buffer
//     svm:COUNT     a pointer to the second of COUNT ints
//     table:COUNT   a pointer to a pointer to COUNT ints
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_context context;
static cl_command_queue queue;
static cl_mem first;
static size_t first_count;
static cl_int status;

static void check(cl_int code, const char *what) {
    if (code != CL_SUCCESS) {
        printf("%s failed: %d\n", what, code);
        exit(3);
    }
}

static cl_uint sizes(const char *text, size_t *size) {
    return (cl_uint)sscanf(text, "%zu,%zu,%zu", size, size + 1, size + 2);
}

static void *counting(size_t count, int as_floats) {
    void *words = malloc(4 * count);
    for (size_t i = 0; i < count; i++) {
        if (as_floats) ((float *)words)[i] = (float)i;
        else ((int *)words)[i] = (int)i;
    }
    return words;
}

static int *shared(size_t count) {
    int *words = clSVMAlloc(context, CL_MEM_READ_WRITE, 4 * count, 0);
    check(clEnqueueSVMMemcpy(queue, CL_TRUE, words, counting(count, 0), 4 * count, 0, NULL, NULL), "copy");
    return words;
}

static void set_argument(cl_kernel *kernels, int kernel_count, cl_uint index, const char *text) {
    size_t size[3] = {0}, length = sizeof(cl_mem);
    union {
        cl_mem memory;
        cl_sampler sampler;
        cl_int number;
    } value;
    void *given = &value, *pointer = NULL;
    if (strchr(text, ':')) sizes(strchr(text, ':') + 1, size);
    if (!strncmp(text, "ints", 4) || !strncmp(text, "floats", 6)) {
        value.memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * size[0], counting(size[0], text[0] == 'f'), &status);
        if (!index) first = value.memory, first_count = size[0];
    } else if (!strncmp(text, "part", 4)) {
        cl_buffer_region half = {2 * first_count, 4 * size[0]};
        value.memory = clCreateSubBuffer(first, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, &status);
    } else if (!strncmp(text, "image", 5)) {
        cl_image_format format = {CL_RGBA, CL_FLOAT};
        cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = size[0], .image_height = size[1]};
        value.memory = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, counting(4 * size[0] * size[1], 1), &status);
    } else if (!strcmp(text, "sampler")) {
        value.sampler = clCreateSamplerWithProperties(context, NULL, &status);
    } else if (!strncmp(text, "svm", 3)) {
        pointer = shared(size[0]) + 1;
    } else if (!strncmp(text, "table", 5)) {
        int *target = shared(size[0]);
        check(clEnqueueSVMMemcpy(queue, CL_TRUE, pointer = shared(2), &target, sizeof target, 0, NULL, NULL), "copy");
        for (int k = 0; k < kernel_count; k++) clSetKernelExecInfo(kernels[k], CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof target, &target);
    } else if (!strncmp(text, "local", 5)) {
        given = NULL, length = size[0];
    } else {
        value.number = (cl_int)size[0], length = sizeof(cl_int);
    }
    check(status, text);
    for (int k = 0; k < kernel_count; k++)
        check(pointer ? clSetKernelArgSVMPointer(kernels[k], index, pointer) : clSetKernelArg(kernels[k], index, length, given), text);
}

int main(int count, char **words) {
    static char text[1 << 22];
    FILE *file = count > 4 ? fopen(words[1], "rb") : NULL;
    if (!file) return 2;
    size_t length = fread(text, 1, sizeof text, file), global[3], local[3];
    const char *source = text;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_queue_properties on_device[] = {
        CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    if (strstr(text, "enqueue_kernel")) clCreateCommandQueueWithProperties(context, device, on_device, NULL);
    cl_program program = strstr(words[1], ".spv") ? clCreateProgramWithIL(context, text, length, NULL)
                                                  : clCreateProgramWithSource(context, 1, &source, &length, NULL);
    if (clBuildProgram(program, 0, NULL, getenv("OPTIONS"), NULL, NULL) != CL_SUCCESS) {
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL);
        check(CL_BUILD_PROGRAM_FAILURE, text);
    }
    cl_kernel kernels[16];
    int kernel_count = 0;
    for (char *name = strtok(words[2], ","); name && kernel_count < 16; name = strtok(NULL, ",")) {
        kernels[kernel_count++] = clCreateKernel(program, name, &status);
        check(status, name);
    }
    for (int at = 5; at < count; at++) set_argument(kernels, kernel_count, (cl_uint)at - 5, words[at]);
    cl_uint dimensions = sizes(words[3], global);
    sizes(words[4], local);
    for (int k = 0; k < kernel_count; k++)
        check(clEnqueueNDRangeKernel(queue, kernels[k], dimensions, NULL, global, local, 0, NULL, NULL), "launch");
    unsigned *results = counting(first_count, 0), sum = 0;
    check(clEnqueueReadBuffer(queue, first, CL_TRUE, 0, 4 * first_count, results, 0, NULL, NULL), "read");
    for (size_t i = 0; i < first_count; i++) sum += results[i];
    printf("sum %u\n", sum);
    return 0;
}
