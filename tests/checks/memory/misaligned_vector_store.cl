//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    *(global int2 *)(out + 3 * i) = i;
#else
    *(global int2 *)(out + 4 * i) = i;
#endif
}
