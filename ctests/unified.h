/* The functions of cl_intel_unified_shared_memory, which no loader exports. */
#ifndef UNIFIED_H
#define UNIFIED_H

#include "test.h"
#include <CL/cl_ext.h>

#define USM(name) ((cl##name##INTEL_fn)clGetExtensionFunctionAddressForPlatform(platform, "cl" #name "INTEL"))

static inline void *new_shared(size_t size) {
    return CREATE(USM(SharedMemAlloc), context, device, NULL, size, 0);
}

static inline cl_kernel kernel_at(const void *pointer, const char *source) {
    cl_kernel kernel = new_kernel(source);
    CL(USM(SetKernelArgMemPointer)(kernel, 0, pointer));
    return kernel;
}

#endif
