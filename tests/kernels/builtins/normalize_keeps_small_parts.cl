//! buffer float 0x67000000 0x2cc90fdb => 1 0x05490fdb
kernel void k(global float2 *v) { *v = normalize(*v); }
