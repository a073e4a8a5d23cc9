//! global 40
//! buffer int 9*40 => 2..40 9 9
//! fault writes 4 bytes at offset -8 of argument 0
kernel void k(global int *out) { out[(int)get_global_id(0) - 2] = get_global_id(0); }
