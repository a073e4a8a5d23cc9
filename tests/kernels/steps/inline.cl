// Only operands that the formula declines still go to the routine.
//! global 3
//! buffer float 1 8 1e-45 => 0 3 -149
//! after inline: Fma
//! after inline: Rare
kernel void k(global float *cells) { cells[get_global_id(0)] = log2(cells[get_global_id(0)]); }
