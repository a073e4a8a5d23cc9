//! global 5
//! buffer float 3 4 0x71400000 0x71800000 0x00000003 0x00000004 0 0 -inf 7
//! buffer float 0*5 => 5 0x71a00000 0x00000005 0 inf
//! buffer int 0*10 => 600 800 600 800 600 800 0 0 -1000 0
kernel void k(global float2 *vectors, global float *lengths, global int2 *directions) {
    size_t id = get_global_id(0);
    lengths[id] = length(vectors[id]);
    directions[id] = convert_int2_rte(normalize(vectors[id]) * 1000);
}
