//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    int count, sum = 0;
#else
    int count = 3, sum = 0;
#endif
    for (int j = 0; j < count; j++) sum += in[j];
    out[get_global_id(0)] = sum;
}
