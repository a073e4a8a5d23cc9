//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says at offset 16 of private variable one (16 bytes)
kernel void k(global int *out, global const int *in) {
    int one[4] = {0}, other[4] = {0};
#ifndef FIXED
    one[in[4]] = 1;
#else
    one[in[3]] = 1;
#endif
    out[get_global_id(0)] = one[in[1]] + other[in[1]];
}
