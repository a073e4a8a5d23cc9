// A 64-bit random number generator, and a count of the points inside a circle.
// global: 65536
// args: out:u32:65536 int:200
kernel void run(global uint *hits, int throws) {
    ulong state = get_global_id(0) * 0x9e3779b97f4a7c15ul + 1;
    uint inside = 0;
    for (int i = 0; i < throws; i++) {
        state = state * 6364136223846793005ul + 1442695040888963407ul;
        uint bits = rotate((uint)((state >> 18 ^ state) >> 27), (uint)(state >> 59));
        uint x = bits >> 17, y = bits & 0x7fff;
        inside += x * x + y * y < 1u << 30;
    }
    hits[get_global_id(0)] = inside;
}
