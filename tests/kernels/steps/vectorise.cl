// The branch becomes a mask, and the read at an index from memory gets a guard.
//! global 8
//! width 8
//! buffer int 0..8 => 0 11 2 13 4 15 6 17
//! buffer int 10..18
//! after vectorise: Any
//! after vectorise: All
kernel void k(global int *cells, global const int *table) {
    int own = cells[get_global_id(0)];
    if (own & 1) cells[get_global_id(0)] = table[own];
}
