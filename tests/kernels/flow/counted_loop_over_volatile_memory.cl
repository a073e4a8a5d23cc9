//! global 16
//! buffer int 0*16 => 20 ...
//! buffer int 0..40
//! no-ir Yield
kernel void k(global int *out, volatile global int *in) {
    int count = 0;
    for (int i = 0; i < 40; i++)
        if (in[i] & 1) count += atomic_add(&out[get_global_id(0)], 1) >= 0;
}
