//! global 8
//! buffer int 0
kernel void k(volatile global int *found) {
    int steps = get_global_id(0) == 3 ? 1 : 100;
    for (int i = 0; i < steps && !atomic_or(found, 0); i++) {}
    atomic_xchg(found, 1);
}
