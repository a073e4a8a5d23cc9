//! global 1000
//! local 100
//! buffer float 0 => 500
//! no-ir Yield
kernel void k(volatile global float *sum) {
    uint seen, old = as_uint(*sum);
    do {
        seen = old;
        old = atomic_cmpxchg((volatile global uint *)sum, seen, as_uint(as_float(seen) + 0.5f));
    } while (old != seen);
}
