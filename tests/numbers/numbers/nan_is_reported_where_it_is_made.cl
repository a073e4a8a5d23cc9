//! buffer float 0 0
//! says makes a NaN from 0.0 and 0.0
//! says float mean =
kernel void k(global float *p) {
#ifndef FIXED
    float mean = p[0] / p[1];
    p[0] = sqrt(mean) + 1;
#else
    p[0] = p[1] == 0 ? 0 : p[0] / p[1];
#endif
}
