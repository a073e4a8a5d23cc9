//! global 1024
//! local 64
//! buffer int 0*1024
kernel void k(volatile global float *sum) {
    float old;
    do old = *sum;
    while (atomic_cmpxchg((volatile global int *)sum, as_int(old), as_int(old + 1)) != as_int(old));
}
