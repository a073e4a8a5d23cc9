//! buffer int 0..256 => 4 ?
// Assembly and a missing table lie behind constants, and recursion in a function that no kernel calls.
extern constant int missing[];
int factorial(int n) { return n ? n * factorial(n - 1) : 1; }
int fetch(int x, int vendor) {
    if (vendor == 1) __asm__ volatile("bar.sync 0;");
    return vendor == 2 ? missing[x] : x;
}
kernel void k(global int *out) { int vendor = 0; out[0] = fetch(out[4], vendor); }
