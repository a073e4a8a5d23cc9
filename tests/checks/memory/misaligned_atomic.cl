//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says atomically updates 4 bytes at offset 2
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    atomic_inc((global int *)((global char *)out + 2));
#else
    atomic_inc((global int *)((global char *)out + 4));
#endif
}
