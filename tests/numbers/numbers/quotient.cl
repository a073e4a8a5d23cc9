//! buffer int -2147483648 -1
//! says in -2147483648 / -1
kernel void k(global int *p) {
#ifndef FIXED
    p[0] /= p[1];
#else
    p[0] = (long)p[0] / p[1];
#endif
}
