// A matrix times a vector: each work-item walks along its own row.
// global: 2048
// args: out:f32:2048 in:f32:4194304 in:f32:2048 int:2048
kernel void run(global float *y, global const float *matrix, global const float *x, int n) {
    global const float *row = matrix + get_global_id(0) * n;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += row[k] * x[k];
    y[get_global_id(0)] = sum;
}
