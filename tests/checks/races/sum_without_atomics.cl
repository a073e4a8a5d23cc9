//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    *out += in[get_global_id(0)];
#else
    atomic_add(out, in[get_global_id(0)]);
#endif
}
