// Neighbouring work-items read from different buffers, through one pointer.
// global: 4194304
// args: out:u32:4194304 in:u32:2097152 in:u32:2097152
kernel void run(global uint *out, global const uint *odd, global const uint *even) {
    int i = get_global_id(0);
    global const uint *from = i & 1 ? odd : even;
    out[i] = from[i / 2];
}
