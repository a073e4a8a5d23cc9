//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says a value that was never written is stored to global memory
//! says | out[get_global_id(0)] = sum;
//! says from private variable sum at <stdin>:13
kernel void k(global int *out, global const int *in) {
#ifndef FIXED
    int sum;
#else
    int sum = 0;
#endif
    for (int j = 0; j < in[8]; j++) sum += in[j];
    out[get_global_id(0)] = sum;
}
