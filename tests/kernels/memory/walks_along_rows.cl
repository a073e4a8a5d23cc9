// Native code takes four trips at once. Rows end in between, and leave their buffer on either side.
//! global 40
//! buffer int 0*40 => 568 1339 2273 3047 3981 4755 5689 6463 7397 8171 9105 9879 10813 11587 12521 13295 14229 15003 15937 16711 17645 18419 19353 20127 21061 21835 22769 23543 24477 25251 26185 26959 27893 28667 29601 30375 8713 4781 4989 5037
//! buffer int 0..400
//! buffer int 1..12
//! value int 11
//! fault reads 4 bytes
kernel void k(global int *out, global const int *rows, global const int *weights, int n) {
    int id = get_global_id(0), sum = 0;
    for (int k = 0; k < n; k++) sum += rows[id * n + k] * weights[k];
    for (uint k = 0; k < n; k++) sum += rows[id * 8 + k - 2];
    for (size_t k = 3; k < n; k++) sum += rows[(id ^ 1) * 5 + k];
    out[id] = sum;
}
