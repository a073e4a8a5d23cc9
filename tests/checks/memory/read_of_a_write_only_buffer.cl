// arguments: write-only counting
// says: (4096 bytes, write-only)
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    out[i] += in[i];
#else
    out[i] = in[i];
#endif
}
