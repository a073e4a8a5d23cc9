// Lanes run along dimension 1 here. The ids and the report keep their order.
//! global 3 16
//! local 1 8
//! offset 1 0
//! buffer int 0*63 => 0*16 100..116 200..216 300..315
//! fault work-item [3, 15] writes
kernel void k(global int *out) {
    out[get_global_id(0) * get_global_size(1) + get_global_id(1)] = get_global_id(0) * 100 + get_group_id(1) * 8 + get_local_id(1);
}
