// The bins depend on loaded data.
//! global 64
//! buffer uint 0*4 => 16*4
//! buffer uint 0..64
kernel void k(global uint *bins, global const uint *where) { atomic_inc(&bins[where[get_global_id(0)] % 4]); }
