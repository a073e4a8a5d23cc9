//! options -Werror -Wall
//! buffer int 0..256 => 4 21 103 ?
// Newer clangs leave out such bodies. Each still belongs to its own unit.
#define PASTE(a, b) a##b
__attribute__((__noinline__)) inline int inner(int x) { return x + 3; }
inline __attribute__((optnone)) int PASTE(out, er)(int x) { return inner(x); }
inline __attribute__((overloadable, noinline)) int clz(int x) { return 21; }
int other(int);
kernel void k(global int *out) { out[0] = outer(out[1]), out[1] = clz(1), out[2] = other(3); }
//! unit
inline __attribute__((__noinline__)) int inner(int x) { return x + 100; }
int other(int x) { return inner(x); }
