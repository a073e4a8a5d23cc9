//! options -cl-std=CL3.0
//! global 4
//! local 1
//! buffer int 0*8
//! says nothing orders two accesses
kernel void k(global int *cells) {
    cells[4 + get_group_id(0)] = 5;
#ifndef FIXED
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    int earlier = atomic_inc(cells);
#else
    int earlier = atomic_fetch_add_explicit((global atomic_int *)cells, 1, memory_order_acq_rel, memory_scope_device);
#endif
    if (earlier == 3) cells[1] = cells[4] + cells[5] + cells[6] + cells[7];
}
