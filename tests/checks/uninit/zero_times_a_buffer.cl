//! global 64
//! buffer unwritten int 0*1024
//! value int 0
kernel void k(global float *y, int beta) {
    int i = get_global_id(0);
#ifndef FIXED
    y[i] = 1 + beta * y[i];
#else
    y[i] = beta ? 1 + beta * y[i] : 1;
#endif
}
