// Lanes that do not run must neither touch memory nor count as a fault.
//! global 128
//! buffer uint 7*100 => 7 7 7 0..97
//! buffer uint 0..97
kernel void k(global uint *out, global const uint *in) {
    uint id = get_global_id(0);
    if (id >= 3 && id < 100) out[id] = in[id - 3];
}
