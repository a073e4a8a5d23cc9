//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    int next = in[961 + i];
#else
    int next = in[min(961 + i, 1023)];
#endif
    out[i] = i < 63 ? next : 0;
}
