//! buffer float 300
//! says makes an infinity from 300.0 and 300.0
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global float *p) {
#ifndef FIXED
    half x = p[0];
    p[0] = x * x;
#else
    p[0] = p[0] * p[0];
#endif
}
