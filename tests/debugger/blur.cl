// Each output is the mean of an input and its two neighbours.
kernel void blur(global float *out, global const float *in, int n) {
    local float tile[10];
    int i = get_global_id(0), l = get_local_id(0);
    tile[l + 1] = in[i];
    if (l == 0)
        tile[0] = in[max(i - 1, 0)];
    if (l == 7)
        tile[l + 1] = in[min(i + 1, n - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = tile[l] + tile[l + 1] + tile[l + 2];
    out[i] = sum / 3;
}
