//! buffer int 0..256 => 7 42 ?
// A plain function takes the calls of its name.
float mix(float a, float b, float c) { return a + b + c; }
int popcount(int x) { return 42; }
kernel void k(global int *out) { out[0] = mix(1, 2, out[4]), out[1] = popcount(1); }
