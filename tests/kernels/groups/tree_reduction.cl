//! global 2048
//! local 1024
//! buffer int 0 0 => 523776 1572352
//! buffer int 0..2048
//! scratch 4096
void step(local int *part, uint id, uint width) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < width) part[id] += part[id + width];
}

kernel void k(global int *sums, global const int *values, local int *part) {
    uint id = get_local_id(0);
    part[id] = values[get_global_id(0)];
    for (uint width = get_local_size(0) / 2; width > 0; width /= 2) step(part, id, width);
    if (id == 0) sums[get_group_id(0)] = part[0];
}
