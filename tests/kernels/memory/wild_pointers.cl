// Null, made-up and far-off addresses, in loads, stores and atomics.
//! global 64
//! buffer long 5*64 => 0 ...
//! fault outside the memory
kernel void k(global long *out) {
    size_t id = get_global_id(0);
    global long *wild = (global long *)(id * 0x123456789000);
    long sum = *wild;
    *wild = 1;
    out[(id + 1) << 40] = 1;
    sum += atomic_add((global int *)wild, 1) + ((global long4 *)out)[id * id + 16].w;
    out[id] = sum;
}
