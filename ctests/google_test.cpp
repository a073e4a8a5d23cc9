// A suite in which one test has a race.
#define CL_HPP_TARGET_OPENCL_VERSION 300
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>
#include <gtest/gtest.h>
#include <numeric>

static int first_after_reversing(const std::string &barrier) {
    std::vector<int> values(64);
    std::iota(values.begin(), values.end(), 0);
    cl::Program program("kernel void k(global int *p) { local int tile[64]; int i = get_local_id(0);\n"
                        "tile[i] = p[i];\n" + barrier + "p[i] = tile[63 - i]; }", true);
    cl::Buffer buffer(values.begin(), values.end(), false);
    cl::KernelFunctor<cl::Buffer>(program, "k")(cl::EnqueueArgs(cl::NDRange(64), cl::NDRange(64)), buffer);
    cl::copy(buffer, values.begin(), values.end());
    return values[0];
}

TEST(Reverse, WithBarrier) { EXPECT_EQ(first_after_reversing("barrier(CLK_LOCAL_MEM_FENCE);"), 63); }

TEST(Reverse, WithoutBarrier) { EXPECT_EQ(first_after_reversing(""), 63); }
