// Compares clFFT's transforms, forward and back and in both precisions, with a plain DFT.

#define CL_TARGET_OPENCL_VERSION 120
#include <clFFT.h>
#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) ((call) ? (fprintf(stderr, "failed: %s\n", #call), exit(1)) : (void)0)

enum { LARGEST = 4096 };

static cl_context context;
static cl_command_queue queue;

static void plain_dft(size_t size, const double complex *in, double complex *out) {
    for (size_t k = 0; k < size; k++) {
        out[k] = 0;
        for (size_t n = 0; n < size; n++) out[k] += in[n] * cexp(-2 * M_PI * I * (k * n % size) / size);
    }
}

// Gives the error of clFFT's result, relative to `expected` in the Euclidean norm.
static double error_of(size_t size, bool is_single, clfftDirection direction, const double complex *in,
                       const double complex *expected) {
    static float complex singles[LARGEST];
    static double complex doubles[LARGEST];
    for (size_t i = 0; i < size; i++) singles[i] = doubles[i] = in[i];
    void *data = is_single ? (void *)singles : doubles;
    size_t bytes = size * (is_single ? sizeof *singles : sizeof *doubles);

    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data, NULL);
    clfftPlanHandle plan;
    MUST(clfftCreateDefaultPlan(&plan, context, CLFFT_1D, &size));
    MUST(clfftSetPlanPrecision(plan, is_single ? CLFFT_SINGLE : CLFFT_DOUBLE));
    MUST(clfftEnqueueTransform(plan, direction, 1, &queue, 0, NULL, NULL, &buffer, NULL, NULL));
    MUST(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL));
    MUST(clfftDestroyPlan(&plan));
    MUST(clReleaseMemObject(buffer));

    double error = 0, norm = 0;
    for (size_t i = 0; i < size; i++) {
        error = hypot(error, cabs((is_single ? singles[i] : doubles[i]) - expected[i]));
        norm = hypot(norm, cabs(expected[i]));
    }
    return error / norm;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    clfftSetupData setup;
    MUST(clGetPlatformIDs(1, &platform, NULL));
    MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    MUST(clfftInitSetupData(&setup));
    MUST(clfftSetup(&setup));

    static double complex signal[LARGEST], spectrum[LARGEST];
    for (size_t i = 0; i < LARGEST; i++) signal[i] = CMPLX(drand48() - 0.5, drand48() - 0.5);
    const size_t sizes[] = {1000, 1024, LARGEST};
    bool is_right = true;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        plain_dft(sizes[i], signal, spectrum);
        for (int is_single = 0; is_single <= 1; is_single++) {
            double forward = error_of(sizes[i], is_single, CLFFT_FORWARD, signal, spectrum);
            double back = error_of(sizes[i], is_single, CLFFT_BACKWARD, spectrum, signal);
            printf("%zu %s: error %.1e forward, %.1e back\n", sizes[i], is_single ? "float" : "double",
                   forward, back);
            double limit = is_single ? 1e-6 : 1e-14;
            is_right &= forward < limit && back < limit;
        }
    }
    MUST(clfftTeardown());
    return !is_right;
}
