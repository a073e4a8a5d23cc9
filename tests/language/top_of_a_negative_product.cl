//! global 64
//! buffer int 0..256 => -573 -573 -573 -573 ?
kernel void k(global int *cells) {
    short a = cells[get_global_id(0)] - 30000, b = cells[get_global_id(0) + 64] + 19936;
    cells[get_global_id(0)] = (short)((long)a * b >> 4 >> 16);
}
