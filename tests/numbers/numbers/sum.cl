//! global 64
//! buffer int 2147483600*64
//! says work-item [48] overflows a signed integer of 32 bits in 2147483600 + 48
kernel void k(global int *p) {
#ifndef FIXED
    int i = get_global_id(0);
    p[i] += i;
#else
    int i = get_global_id(0);
    p[i] = add_sat(p[i], i);
#endif
}
