// A table that stays in the cache is not asked for early.
//! global 64
//! width 1
//! never prefetch-atomics: Prefetch
//! buffer uint 0*4 => 16*4
//! buffer uint 0..64
kernel void k(global uint *bins, global const uint *where) { atomic_inc(&bins[where[get_global_id(0)] % 4]); }
