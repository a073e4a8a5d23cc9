//! global 600
//! local 3
//! offset 5
//! buffer int 0*600 => 0..600
//! buffer int 0*600 => 0 1 2 ...
kernel void k(global int *positions, global int *ids) {
    positions[get_global_id(0) - 5] = get_group_id(0) * get_local_size(0) + get_local_id(0);
    ids[get_global_id(0) - 5] = get_local_id(0);
}
