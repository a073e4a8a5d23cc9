// A stride that is known makes neighbours of the lanes, and the guard is known to hold.
//! global 16
//! buffer int 0..16 => 1..17
//! value int 1
//! value int 16
//! gone substitute: SLt
kernel void k(global int *cells, int stride, int count) {
    int id = get_global_id(0);
    if (id < count) cells[id * stride] += 1;
}
