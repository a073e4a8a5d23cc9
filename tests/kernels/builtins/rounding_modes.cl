//! buffer int 16777217 2147483647 0*4 => 16777217 2147483647 -2 -2 -3 -2
//! buffer float -2.5 0*6 => -2.5 16777216 16777218 -16777216 2147483520 1e-45 3.4028235e38
//! buffer double 1e-300 1e300
kernel void k(global int *i, global float *f, global double *d) {
    vstore4((int4)(convert_int_rte(f[0]), convert_int_rtp(f[0]), convert_int_rtn(f[0]), f[0]), 0, i + 2);
    f[1] = convert_float_rtn(i[0]);
    f[2] = convert_float_rtp(i[0]);
    f[3] = convert_float_rtz(-i[0]);
    f[4] = convert_float_rtz(i[1]);
    f[5] = convert_float_rtp(d[0]);
    f[6] = convert_float_rtz(d[1]);
}
