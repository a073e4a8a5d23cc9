//! global 1024
//! local 64
//! buffer int 0*1024
//! buffer int 0..1024
kernel void k(global int *out, global const int *in) {
    local char is_found;
    is_found = 1;
    if (in[get_global_id(0)] % 2) *out = 1, *(global long2 *)(out + 4) = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[1] = is_found;
}
