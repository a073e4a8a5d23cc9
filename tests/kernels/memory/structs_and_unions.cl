//! global 33
//! buffer int 0*66 => 0x3f800004 1030 ...
//! value int 3 0x00040002 0x3f800000
//! no-ir Slot
typedef struct { int whole; short halves[2]; float real; } Mixed;
Mixed bumped(Mixed m) { m.whole++; return m; }

kernel void k(global int2 *out, Mixed given) {
    Mixed copy = bumped(given);
    union { float real; uchar bytes[4]; int whole; } pun = {copy.real};
    pun.bytes[0] = copy.whole;
    out[get_global_id(0)] = (int2)(pun.whole, copy.halves[1] * 256 + copy.halves[0] + copy.whole);
}
