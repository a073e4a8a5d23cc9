//! buffer int 0..256 => 15 ?
kernel void k(global int *out) { out[0] = out[10] * 1.5L; }
