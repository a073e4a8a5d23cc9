//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    out[i / 32] |= 1 << i % 32;
#else
    atomic_or(&out[i / 32], 1 << i % 32);
#endif
}
