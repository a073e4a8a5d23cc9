//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    for (int j = 0; j < in[4]; j++) {
        int step;
        if (j != 2) step = j;
#ifdef FIXED
        else step = 0;
#endif
        out[get_global_id(0)] += step;
    }
}
