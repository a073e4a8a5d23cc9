//! buffer int 0..256 => 2 4 6 8 10 5 6 7 127 ?
// Vectors of odd and great lengths are loaded, stored, passed and converted.
typedef int int5 __attribute__((ext_vector_type(5)));
typedef int int64 __attribute__((ext_vector_type(64)));
typedef float float64 __attribute__((ext_vector_type(64)));
constant int5 ones = 1;
int5 twice(int5 v) { return v + v; }
kernel void k(global int *out) {
    int5 five = twice(*(global int5 *)out + ones);
    float64 wide = __builtin_convertvector(((global int64 *)out)[1], float64);
    for (int i = 0; i < 5; i++) out[i] = five[i];
    out[8] = wide[out[63]];
}
