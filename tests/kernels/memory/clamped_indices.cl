//! global 64
//! buffer int 0*64 => 0 0 1..63
//! buffer int 0*64 => 0..41 40*23
//! buffer int 0*64 => 0..7 6 6 9..64
//! buffer int 0..64
//! value int 2147483639
kernel void k(global int *before, global int *stopped, global int *wrapped, global const int *in, int far) {
    uint id = get_global_id(0);
    before[id] = in[max((int)id - 1, 0)];
    stopped[id] = in[min(id, 40u)];
    // Neither end of the first batch is clamped, but the lanes just before the wrap are.
    wrapped[id] = in[(int)((uint)min((int)(id + far), far + 6) - far)];
}
