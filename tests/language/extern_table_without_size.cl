//! buffer int 0..256 => 5 ?
// A table that another unit defines may be declared without its length.
extern constant int primes[];
kernel void k(global int *out) { out[0] = primes[out[2]]; }
//! unit
constant int primes[] = {2, 3, 5, 7};
