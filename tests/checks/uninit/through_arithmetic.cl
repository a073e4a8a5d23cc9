//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    float x;
#else
    float x = 1;
#endif
    out[get_global_id(0)] = (int)(sin(x) * 2 + in[3]);
}
