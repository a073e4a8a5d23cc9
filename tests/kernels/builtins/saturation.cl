//! buffer int 2147483647 -2147483648 -7 0*9 => 2147483647 -2147483648 -7 2147483647 -2147483648 2147483647 -1 -4 -3 255 -128 0
//! buffer long 9223372036854775807 -3 0*3 => 9223372036854775807 -3 -9223372036854775808 -9223372036854775807 -1
kernel void k(global int *i, global long *l) {
    i[3] = add_sat(i[0], 1);
    i[4] = sub_sat(i[1], 1);
    i[5] = mad_sat(i[1], i[2], i[1]);
    i[6] = abs_diff(i[0], i[1]);
    i[7] = hadd(i[2], 0);
    i[8] = rhadd(i[2], 0);
    i[9] = convert_uchar_sat(i[0]);
    i[10] = convert_char_sat(i[1]);
    i[11] = convert_uint_sat(i[2]);
    l[2] = mad_sat(l[0], l[1], l[0]);
    l[3] = mad_sat(l[0], -2L, l[0]);
    l[4] = mad_sat((ulong)l[0], 2UL, 2UL);
}
