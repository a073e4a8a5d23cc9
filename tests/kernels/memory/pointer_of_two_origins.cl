//! global 50
//! options -cl-std=CL2.0
//! buffer int 0*50 => 1 20 300 ...
//! buffer int 1
kernel void k(global int *out, global int *one) {
    local int twenty;
    int own = 300;
    twenty = 20;
    barrier(CLK_LOCAL_MEM_FENCE);
    int *choices[] = {one, &twenty, &own};
    out[get_global_id(0)] = *choices[get_global_id(0) % 3];
}
