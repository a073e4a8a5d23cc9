//! global 64
//! buffer int 0*1024
//! buffer int 0..1024
//! says nothing orders two accesses to offset 252 of variable tile
//! says work-item [63] writes it at <stdin>:12
//! says work-item [0] reads it at <stdin>:16
//! says | out[i] = tile[63 - i];
//! says put barrier(CLK_LOCAL_MEM_FENCE) between them
kernel void k(global int *out, global const int *in) {
    local int tile[64];
    int i = get_local_id(0);
    tile[i] = in[i];
#ifdef FIXED
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    out[i] = tile[63 - i];
}
