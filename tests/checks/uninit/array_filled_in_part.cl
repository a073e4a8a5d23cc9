//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says from offset 28 of private variable table
kernel void k(global int *out, global const int *in) {
    int table[8], i = get_global_id(0);
#ifndef FIXED
    for (int j = 0; j < in[7]; j++) table[j] = j;
#else
    for (int j = 0; j < in[8]; j++) table[j] = j;
#endif
    out[i] = table[i % 8];
}
