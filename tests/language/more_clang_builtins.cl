//! buffer int 0..256 => 1 -1610612736 1536 95 3 1 1 0 2147483647 3 7 -1 1 2 5 ?
kernel void k(global int *out) {
    int n[8];
    for (int i = 0; i < 8; i++) n[i] = out[i];
    ulong sum;
    float infinite = n[1] / (float)n[0];
    out[0] = __builtin_parity(n[7]);
    out[1] = __builtin_rotateright32(n[5], n[3]);
    out[2] = __builtin_bswap16(n[6]);
    out[3] = __builtin_clzll((ulong)n[1] << 32);
    out[4] = __builtin_popcountll(n[7]);
    out[5] = __builtin_add_overflow(-(ulong)n[1], (long)n[2], &sum);
    out[6] = __builtin_isinf(infinite);
    out[7] = __builtin_isnormal(infinite);
    out[8] = __builtin_elementwise_max(n[1], INT_MAX);
    out[9] = __builtin_sqrtf(n[3] * n[3]) + __builtin_tanhf(n[0]);
    out[10] = __builtin_expect(__builtin_reduce_max((int4)(n[1], n[7], n[2], 0)), 1);
    __builtin_memset(n, -n[1], n[1] * 4);
    __builtin_memmove(n + 2, n + 1, out[12]);
    __builtin_assume(n[7] > 0);
    out[11] = n[0], out[12] = n[2], out[13] = n[3], out[14] = n[5];
}
