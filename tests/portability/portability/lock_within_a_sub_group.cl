//! global 8
//! buffer int 0 0
//! says waits for another of its sub-group
kernel void k(volatile global int *cells) {
#ifdef FIXED
    for (int turn = 0; turn < 2; turn++)
        for (bool is_done = false; !is_done;)
            if (atomic_cmpxchg(cells, 0, 1) == 0) {
                atomic_inc(cells + 1);
                atomic_xchg(cells, 0);
                is_done = true;
            }
#else
    while (atomic_cmpxchg(cells, 0, 1) != 0) {}
    atomic_inc(cells + 1);
    atomic_xchg(cells, 0);
#endif
}
