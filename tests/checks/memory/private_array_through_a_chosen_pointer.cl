//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says writes 4 bytes at offset 48 of private variable one (16 bytes)
kernel void k(global int *out, global const int *in) {
    int one[4] = {0}, other[4] = {0}, last[64] = {0};
    int *chosen = in[1] ? one : other;
#ifndef FIXED
    chosen[in[12]] = 1;
#else
    chosen[in[3]] = 1;
#endif
    out[get_global_id(0)] = one[in[1]] + other[in[1]] + last[in[1]];
}
