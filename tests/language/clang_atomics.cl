//! global 8
//! local 4
//! buffer int 0..256 => 16 25 100 255 -1 ?
// The atomic functions that clang has from GCC.
kernel void k(global int *out) {
    __sync_fetch_and_add(out, 2);
    __atomic_fetch_add(out + 1, 3, __ATOMIC_RELAXED);
    __sync_bool_compare_and_swap(out + 2, 2, 100);
    __sync_fetch_and_nand(out + 4, 0);
    __sync_synchronize();
    __sync_fetch_and_or(out + 3, 1 << get_global_id(0));
}
