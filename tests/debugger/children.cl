kernel void parent(global int *out, int factor) {
    int2 both = (int2)(factor, -factor);
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(8), ^{
        int id = get_global_id(0);
        out[id] *= factor + both.x;
    });
    out[0] = 1;
}
