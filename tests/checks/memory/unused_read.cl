//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says reads 4 bytes at offset 4096
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    int unused = in[get_global_id(0) + 961];
#else
    int unused = in[get_global_id(0) + 960];
#endif
}
