// The waiting lanes take different branches on every trip, and still give way to the one that they wait for.
//! global 64
//! local 64
//! options -cl-std=CL3.0
//! buffer int 0 0 => 1 0
kernel void k(volatile global int *cells) {
    if (get_local_id(0) < 63) {
        while (atomic_or(cells, 0) == 0) {
            if (get_local_id(0) % 2) atomic_and(cells + 1, 1);
        }
    }
    if (get_local_id(0) == 63) atomic_xchg(cells, 1);
}
