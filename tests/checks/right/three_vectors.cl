//! global 64
//! buffer unwritten int 0*1024
//! buffer unwritten int 0*1024
kernel void k(global float3 *out, global float3 *copied) {
    local float3 tile[64];
    int i = get_local_id(0);
    float3 v;
    v.x = 1, v.y = 2, v.z = i;
    vstore3(v, 0, (local float *)&tile[i]);
    out[i] = tile[i] + v;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(copied, tile, 64, 0);
    wait_group_events(1, &done);
}
