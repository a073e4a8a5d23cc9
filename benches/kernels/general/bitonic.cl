// Sorts each work-group's values in local memory.
// global: 262144
// local: 256
// args: out:u32:262144 in:u32:262144 local:1024
kernel void run(global uint *out, global const uint *in, local uint *part) {
    uint id = get_local_id(0);
    part[id] = in[get_global_id(0)];
    for (uint run = 2; run <= get_local_size(0); run *= 2)
        for (uint gap = run / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint own = part[id], other = part[id ^ gap];
            barrier(CLK_LOCAL_MEM_FENCE);
            part[id] = ((id & run) == 0) == ((id & gap) == 0) ? min(own, other) : max(own, other);
        }
    out[get_global_id(0)] = part[id];
}
