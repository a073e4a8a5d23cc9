//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int one[4] = {0}, other[4] = {0};
    int *next = in[1] ? one : other;
#ifndef FIXED
    for (int j = 0; j <= in[4]; j++) *next++ = j;
#else
    for (int j = 0; j < in[4]; j++) *next++ = j;
#endif
    out[get_global_id(0)] = one[in[1]] + other[in[1]];
}
