// Fully inlined, this would be 4^7 copies of a loop. It stays a tree of calls, made by some lanes only.
//! global 72
//! buffer uint 0*72 => 0 16385 32770 ...
//! ir Call(
uint level0(uint *total, uint n) {
    for (uint i = 0; i < n; i++) ++*total;
    return n;
}
#define LEVEL(name, below) \
    uint name(uint *total, uint n) { return below(total, below(total, below(total, below(total, n)))); }
LEVEL(level1, level0) LEVEL(level2, level1) LEVEL(level3, level2) LEVEL(level4, level3)
LEVEL(level5, level4) LEVEL(level6, level5) LEVEL(level7, level6)

kernel void k(global uint *out) {
    uint n = get_global_id(0) % 3, total = 0;
    if (n > 0) n = level7(&total, n);
    out[get_global_id(0)] = total + n;
}
