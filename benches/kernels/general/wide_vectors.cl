// Vectorised by hand: a polynomial on float16.
// global: 131072
// args: out:f32:2097152 in:f32:2097152 in:f32:24 int:24
kernel void run(global float16 *out, global const float16 *in, constant float *coefficients, int degree) {
    float16 x = in[get_global_id(0)], sum = 0;
    for (int i = 0; i < degree; i++) sum = mad(sum, x, coefficients[i]);
    out[get_global_id(0)] = sum;
}
