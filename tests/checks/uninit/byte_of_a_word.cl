//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    union { uchar bytes[4]; int word; } both;
    both.bytes[0] = both.bytes[1] = both.bytes[2] = in[1];
#ifndef FIXED
    out[get_global_id(0)] = both.word;
#else
    out[get_global_id(0)] = both.word & 0xffffff;
#endif
}
