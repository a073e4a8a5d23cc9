// Near the end of `where`, the load for a later work-item must not leave it.
//! global 64
//! width 1
//! assume structure
//! after prefetch-atomics: Prefetch
//! buffer uint 0*4 => 16*4
//! buffer uint 0..64
kernel void k(global uint *bins, global const uint *where) { atomic_inc(&bins[where[get_global_id(0)] % 4]); }
