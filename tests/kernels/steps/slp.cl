//! global 8
//! width 2
//! buffer float 0..32 => 1..33
//! after slp: ReadPack
//! after slp: f32x8 = FAdd
kernel void k(global float4 *cells) { cells[get_global_id(0)] += 1; }
