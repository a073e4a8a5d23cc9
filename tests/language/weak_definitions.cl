//! buffer int 0..256 => 20 7 3 ?
// A weak function or table is a default, which another unit's definition replaces.
__attribute__((weak)) int scale(int x) { return x; }
__attribute__((weak)) int kept(int x) { return x; }
__attribute__((weak)) constant int table[] = {1};
kernel void k(global int *out) { out[0] = scale(out[2]), out[1] = table[out[1]], out[2] = kept(3); }
//! unit
int scale(int x) { return 10 * x; }
constant int table[] = {6, 7};
