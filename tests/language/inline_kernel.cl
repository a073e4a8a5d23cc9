//! buffer int 0..256 => 9 ?
// A kernel is there to be created, also if macros from a distance make it inline.
#define FAST __inline__
#define ENTRY(name) __kernel void name
#define DECLARE(name) FAST /* ; */ \
    ENTRY(name)
DECLARE(k)(global int *out) { out[0] = out[9]; }
