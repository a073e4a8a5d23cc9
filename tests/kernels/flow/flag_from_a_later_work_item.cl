// Each work-item waits for the next one, across batches.
//! global 520
//! buffer int 0*520 1 => 1 ...
kernel void k(volatile global int *flags) {
    while (flags[get_global_id(0) + 1] == 0) {}
    flags[get_global_id(0)] = 1;
}
