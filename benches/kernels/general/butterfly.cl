// One pass of a Fourier transform: float2, sine and cosine, and indices made of bit fields.
// global: 1048576
// args: out:f32:4194304 in:f32:4194304 int:1024
kernel void run(global float2 *out, global const float2 *in, int span) {
    int i = get_global_id(0), k = i & (span - 1), to = (i - k) * 2 + k;
    float2 a = in[i], b = in[i + get_global_size(0)];
    float cosine, sine = sincos(-M_PI_F * k / span, &cosine);
    b = (float2)(b.x * cosine - b.y * sine, b.x * sine + b.y * cosine);
    out[to] = a + b;
    out[to + span] = a - b;
}
