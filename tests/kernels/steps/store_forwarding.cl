//! global 8
//! buffer int 0*8 => 0..8
//! buffer int 0*8 => 7*8
//! gone store-forwarding: Load
kernel void k(global int *a, global int *b) {
    int id = get_global_id(0);
    a[id] = id - 7, b[id] = 7;
    a[id] += b[id];
}
