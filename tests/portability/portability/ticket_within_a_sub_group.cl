//! global 8
//! local 4
//! buffer int 0 0
//! says waits for another of its sub-group
kernel void k(volatile global int *cells) {
#ifdef FIXED
    if (get_local_id(0) != 0) return;
#endif
    int ticket = atomic_inc(cells);
    while (atomic_or(cells + 1, 0) < ticket) {}
    atomic_inc(cells + 1);
}
