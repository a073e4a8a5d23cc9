//! global 8
//! buffer unwritten int 0*8
//! says the host reads offset 4 of buffer
kernel void k(global int *marks) {
    int at = get_global_id(0);
    if (at % 4 == 0) marks[at] = 1;
#ifdef FIXED
    else if (at % 4 < 3) marks[at] = 0;
#endif
}
