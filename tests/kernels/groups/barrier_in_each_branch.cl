// Each half reads, after its own barrier, what the other half wrote before its own.
//! global 64
//! buffer int 0..64 => 200 100 ...
kernel void k(global int *out) {
    local int odd[64], even[64];
    int id = get_local_id(0);
    if (out[id] & 1) {
        odd[id] = 200;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = even[id ^ 1];
    } else {
        even[id] = 100;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = odd[id ^ 1];
    }
}
