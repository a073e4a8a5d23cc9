//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int table[8] __attribute__((aligned(16))) = {in[1]};
#ifndef FIXED
    out[get_global_id(0)] = (*(int4 *)&table[1]).x;
#else
    out[get_global_id(0)] = (*(int4 *)&table[4]).x;
#endif
}
