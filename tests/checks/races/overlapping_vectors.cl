//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    vstore4((int4)i, 0, out + 3 * i);
#else
    vstore3((int3)i, 0, out + 3 * i);
#endif
}
