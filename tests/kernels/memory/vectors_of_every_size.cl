//! global 40
//! buffer uchar 0..160 => 1..161
//! buffer short 0..640 => 2..642
//! buffer float 0..120 => 3..123
//! buffer float 0..640 => 4..644
//! buffer double 0..80 => 5..85
//! buffer int 0..80 => 6..86
kernel void k(global uchar4 *a, global short16 *b, global float *c, global float16 *d, global double2 *e, global int2 *f) {
    size_t id = get_global_id(0);
    a[id] += (uchar)1;
    b[id] += (short)2;
    vstore3(vload3(id, c) + 3, id, c);
    d[id * 7 % 40] += 4;
    e[39 - id] += 5;
    if (id % 2) f[id] += 6; else f[id] -= -6;
}
