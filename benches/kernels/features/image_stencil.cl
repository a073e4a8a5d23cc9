// Blurs an RGBA image of bytes with a 5 by 5 stencil, as photo editors do.
// global: 1024 1024
// args: out:f32:4194304 image:1024
kernel void run(global float4 *out, read_only image2d_t in) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int x = get_global_id(0), y = get_global_id(1);
    float4 sum = 0;
    for (int down = -2; down <= 2; down++)
        for (int across = -2; across <= 2; across++)
            sum += read_imagef(in, nearest, (int2)(x + across, y + down)) * (5 - abs(across) - abs(down));
    out[y * 1024 + x] = sum / 65;
}
