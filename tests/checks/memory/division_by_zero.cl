//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says work-item [0] divides an integer by zero
//! says | out[i] = 100 / in[i];
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0);
#ifndef FIXED
    out[i] = 100 / in[i];
#else
    out[i] = in[i] ? 100 / in[i] : 0;
#endif
}
