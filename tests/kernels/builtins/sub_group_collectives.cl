//! options -cl-std=CL3.0
//! global 20
//! buffer int 0*20 => 16*16 4*4
//! buffer int 0*20 => 0 0 0 1 0 4 0 9 0 16 0 25 0 36 0 49 0 0 0 17
//! buffer int 0*20 => 0xf5555*16 0xf0005*4
//! buffer int 0*20 => 3*4 7*4 11*4 15*4 19*4
//! buffer int 0*20 => 1 2 3 0 5 6 7 4 9 10 11 8 13 14 15 12 17 18 19 16
kernel void k(global int *sizes, global int *scans, global int *ballots, global int *most, global int *turned) {
    int id = get_local_id(0);
    sizes[id] = get_sub_group_size();
    if (id & 1) scans[id] = sub_group_non_uniform_scan_exclusive_add(id);
    ballots[id] = sub_group_ballot(id % 2 == 0).x | sub_group_ballot_find_msb((uint4)(-1)) << 16;
    most[id] = sub_group_clustered_reduce_max(id, 4);
    turned[id] = sub_group_clustered_rotate(id, 1, 4);
}
