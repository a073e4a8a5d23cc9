//! global 64
//! buffer int 9*64 => 3..60 0*7
//! buffer int 0..60
//! fault work-item [57] reads 4 bytes at offset 240 of argument 1 in (240 bytes)
kernel void k(global int *out, global const int *in) { out[get_global_id(0)] = in[get_global_id(0) + 3]; }
