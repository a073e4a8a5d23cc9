//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says uses element 4 of a private array of 4
kernel void k(global int *out, global const int *in) {
    struct { int one[4], other[4]; } both = {0};
#ifndef FIXED
    both.one[in[4]] = 1;
#else
    both.one[in[3]] = 1;
#endif
    out[get_global_id(0)] = both.other[0];
}
