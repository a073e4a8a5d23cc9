//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says decides a branch
//! says work-item [5] uses it
kernel void k(global int *out, global const int *in) {
    int i = get_global_id(0), limit;
    if (in[i] != 5) limit = 3;
#ifdef FIXED
    else limit = 4;
#endif
    if (i < limit) out[i] = 1;
}
