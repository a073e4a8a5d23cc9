//! buffer int 0..256 => 6 ?
kernel inline __attribute__((noinline)) void twice(global int *out) { out[0] = 2 * out[3]; }
inline kernel void k(global int *out) { twice(out); }
