//! error <stdin>:3: function absent is called but not defined
__attribute__((overloadable)) int absent(int);
kernel void k(global int *out) { if (out[1]) out[0] = absent(1); }
