// In lockstep, the lane that holds the lock would never get to release it.
//! global 600
//! local 300
//! buffer int 0 0 => 0 600
kernel void k(volatile global int *cells) {
    while (atomic_cmpxchg(&cells[0], 0, 1) != 0) {}
    cells[1] += 1;
    atomic_xchg(&cells[0], 0);
}
