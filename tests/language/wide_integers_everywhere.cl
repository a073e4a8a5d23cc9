//! buffer int 0..256 => 3 -1 7 1 40 ?
// A long long in structs, tables, calls, switches and conversions.
typedef struct { char tag; long long value; } boxed;
constant boxed table[] = {{1, 3LL << 64}, {2, -2}};
long long choose(boxed a, long long b, int first) { return first ? a.value : b; }
kernel void k(global int *out) {
    int one = out[1];
    out[0] = choose(table[0], 0, one) >> 64, out[1] = table[one].value >> 100;
    switch (one * (1LL << 70)) { case 0: out[2] = 6; break; case 1LL << 70: out[2] = 7; }
    out[3] = (long long)(one * 0x1p80f) >> 80, out[4] = log2((float)(1ULL << out[40]));
}
