//! buffer int -65536
//! says 64 bits in 281474976710656 * -65536
kernel void k(global int *p) {
#ifndef FIXED
    p[0] = (1L << 48) * p[0] >> 32;
#else
    p[0] = (1L << 47) * p[0] >> 32;
#endif
}
