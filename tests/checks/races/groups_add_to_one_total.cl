//! global 256
//! local 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says different work-groups
kernel void k(global int *out, global const int *in) {
    if (get_local_id(0) != 0) return;
#ifndef FIXED
    *out += 1;
#else
    atomic_inc(out);
#endif
}
