// One work-item does a whole convolution, as the reference kernel of a test suite does.
// global: 1
// args: out:f32:524288 in:f32:49152 in:f32:147 int:128 int:3 int:32
kernel void run(global float *out, global const float *in, global const float *weights, int n, int r, int planes) {
    for (int p = 0; p < planes; p++)
        for (int y = r; y < n - r; y++)
            for (int x = r; x < n - r; x++) {
                float sum = 0;
                for (int v = -r; v <= r; v++)
                    for (int u = -r; u <= r; u++)
                        for (int c = 0; c < 3; c++)
                            sum += in[((y - v) * n + x - u) * 3 + c] * weights[((v + r) * (2 * r + 1) + u + r) * 3 + c];
                out[(p * n + y) * n + x] = sum;
            }
}
