// A branch on an atomic's result does not make this a waiting loop, so the native tier takes it.
//! global 100
//! buffer int 0 0 => 4000 7
//! buffer int 40
kernel void k(volatile global int *counts, global int *trips) {
    for (int i = 0; i < *trips; i++) {
        if (atomic_inc(&counts[0]) < 7) atomic_inc(&counts[1]);
    }
}
