//! error <stdin>:3: inline assembly is not supported
kernel void k(global int *out) {
    __asm__("mov.u32 %0, %%laneid;" : "=r"(*out));
}
