// Enlarges an RGBA image of bytes with linear filtering.
// global: 1024 1024
// args: out:f32:4194304 image:640
kernel void run(global float4 *out, read_only image2d_t in) {
    const sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    int x = get_global_id(0), y = get_global_id(1);
    out[y * 1024 + x] = read_imagef(in, smooth, (float2)(x + 0.5f, y + 0.5f) / 1024);
}
