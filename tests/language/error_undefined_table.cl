//! error <stdin>:3: variable absent is used but not defined
extern constant int absent[];
kernel void k(global int *out) { out[0] = absent[1]; }
