//! global 70
//! buffer int 0 0 => 0 105
__attribute__((noinline)) bool tries(volatile global int *lock) { return atomic_xchg(lock, 1) == 0; }
__attribute__((noinline)) void take(volatile global int *lock) { while (!tries(lock)) {} }
kernel void k(volatile global int *cells) {
    for (int turn = 0; turn <= get_local_id(0) % 2; turn++) {
        take(cells);
        cells[1] += 1;
        atomic_xchg(cells, 0);
    }
}
