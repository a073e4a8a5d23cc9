// Few lanes get to the loop, and those that do run it as scalar code.
//! global 64
//! width 16
//! buffer uint 0..64 => 0..7 3 8..64
//! buffer uint 1 2 3 0
//! after vectorise: CountOnes
kernel void k(global uint *cells, global const uint *next) {
    uint at = cells[get_global_id(0)];
    if (at != 7) return;
    for (int i = 0; i < 100; i++) at = next[at % 4];
    cells[get_global_id(0)] = at;
}
