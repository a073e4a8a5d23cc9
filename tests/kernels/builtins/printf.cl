//! global 2
//! buffer int 0*2 => 0 0
//! prints even: 0,1,2 -0.50,0.00 0x0
//! prints odd: 1,2,3 -0.50,1.00 0x10000000000
kernel void k(global int *status) {
    int id = get_global_id(0);
    status[id] = printf("%s: %v3hhd %.2v2hlf 0x%lx\n", id ? "odd" : "even", (char3)(id, id + 1, id + 2),
                        (float2)(-0.5f, id), (long)id << 40);
}
