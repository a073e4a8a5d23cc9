//! buffer int 0..256 => 104 2 ?
// An overload that is only declared is still the program's own.
__attribute__((overloadable)) int sqrt(int);
kernel void k(global int *out) { out[0] = sqrt(out[4]), out[1] = sqrt(1.0f * out[4]); }
//! unit
__attribute__((overloadable)) int sqrt(int x) { return 100 + x; }
