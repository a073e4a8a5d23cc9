// Each sub-group adds up its values, and the first work-item adds up the sub-groups.
// global: 4194304
// local: 256
// args: out:u32:16384 in:u32:4194304:1000
// options: -cl-std=CL3.0
kernel void run(global uint *sums, global const uint *values) {
    local uint partial[256];
    uint sum = sub_group_reduce_add(values[get_global_id(0)]);
    if (get_sub_group_local_id() == 0) partial[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) > 0) return;
    for (uint i = 1; i < get_num_sub_groups(); i++) sum += partial[i];
    sums[get_group_id(0)] = sum;
}
