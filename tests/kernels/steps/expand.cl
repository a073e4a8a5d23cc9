//! global 8
//! width 8
//! buffer int 0 0 0 1 1 2 0 2 => 0 0 0 1 1 2 0 2
//! buffer int 0 0 0 => 4 2 2
//! after expand: Atomic(Update(Add)) v
//! after expand: Driver
kernel void k(global const int *bins, global int *counts) { atomic_inc(&counts[bins[get_global_id(0)]]); }
