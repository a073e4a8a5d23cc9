//! global 32 8
//! local 8 8
//! width 8
//! buffer int 1*256 => 2 ...
//! after prefetch: Prefetch
kernel void k(global int *cells) {
    cells[get_global_id(1) * 32 + get_group_id(0) * 8 + get_local_id(0)] += 1;
}
