//! global 4
//! buffer unwritten int 0*4
//! says the host reads offset 0
kernel void k(global int *out) {
#ifdef FIXED
    // Reading more than was written is common and harmless.
    if (get_global_id(0) == 0) out[0] = 1;
#endif
}
