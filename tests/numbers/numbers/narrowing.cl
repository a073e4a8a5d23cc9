//! buffer float 1e30
//! says makes an infinity from 1.
kernel void k(global float *p) {
#ifndef FIXED
    double x = p[0];
    p[0] = x * x;
#else
    double x = p[0];
    p[0] = x * x / x;
#endif
}
