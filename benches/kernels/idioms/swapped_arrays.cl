// A prefix sum goes back and forth between two local arrays, by swapping pointers.
// global: 1048576
// local: 128
// args: out:u32:1048576 in:u32:1048576:1000
kernel void run(global uint *sums, global const uint *values) {
    local uint one[128], other[128];
    local uint *old = one, *fresh = other;
    int id = get_local_id(0);
    old[id] = values[get_global_id(0)];
    for (int step = 1; step < 128; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        fresh[id] = old[id] + (id >= step ? old[id - step] : 0);
        local uint *spare = old;
        old = fresh, fresh = spare;
    }
    sums[get_global_id(0)] = old[id];
}
