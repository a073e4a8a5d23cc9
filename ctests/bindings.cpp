// The C++ bindings retain whatever a query returns, and release in their destructors.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <iostream>
#include <numeric>
#include <weftcl.h>

int main() {
    cl::CommandQueue queue(cl::Context(CL_DEVICE_TYPE_CPU), cl::QueueProperties::Profiling);
    cl::Context context = queue.getInfo<CL_QUEUE_CONTEXT>();
    cl::Program program(context, "kernel void scale(global int *v, int by) { v[get_global_id(0)] *= by; }",
                        true);

    std::vector<int> values(1000);
    std::iota(values.begin(), values.end(), 1);
    cl::Buffer buffer(queue, values.begin(), values.end(), false);
    cl::KernelFunctor<cl::Buffer, int> scale(program, "scale");
    cl::Event first = scale(cl::EnqueueArgs(queue, cl::NDRange(values.size())), buffer, 2);
    scale(cl::EnqueueArgs(queue, first, cl::NDRange(values.size())), buffer, 3).wait();
    cl::copy(queue, buffer, values.begin(), values.end());

    int sum = std::accumulate(values.begin(), values.end(), 0);
    std::cout << "sum " << sum << '\n';
    return sum != 6 * 500500;
}
