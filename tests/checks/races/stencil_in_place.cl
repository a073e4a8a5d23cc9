//! global 1000
//! local 1
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0) + 1;
#ifndef FIXED
    out[i] = out[i - 1] + out[i + 1];
#else
    out[i] = in[i - 1] + in[i + 1];
#endif
}
