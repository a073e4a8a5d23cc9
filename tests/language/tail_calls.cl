//! global 4
//! buffer int 0..256 => 6 1 2 3 0 1 3 6 1 0 1 0 2 4 5 7 0 1 3 6 ?
// A function may call itself as its last act, in any of these ways.
static int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
void add_down(global int *sum, int n) {
    if (n > 0) {
        int next = n - 1;
        *sum += n;
        add_down(sum, next);
    }
}
inline bool is_even(int n) {
    if (n < 2) return !n;
    bool result = is_even(n - 2);
    return result;
}
void swap(int *a, int *b) { int t = *a; *a = *b, *b = t; }
void partition(int *a, int left, int right, int *pivot) {
    *pivot = left;
    for (int i = left; i < right; i++)
        if (a[i] < a[right]) swap(a + i, a + (*pivot)++);
    swap(a + right, a + *pivot);
}
inline int select_rank(int *a, int left, int right, int rank) {
    if (left == right) return a[left];
    int pivot;
    partition(a, left, right, &pivot);
    if (rank == pivot) return a[rank];
    else if (rank < pivot) return select_rank(a, left, pivot - 1, rank);
    else return select_rank(a, pivot + 1, right, rank);
}
float3 triangle(int n, float3 sum) {
    for (int i = 0; i < 2; i++) {
        int half_way = n;
        if (i && n) return triangle(n - 1, sum + (float)half_way);
    }
    return sum;
}
kernel void k(global int *out) {
    int i = get_global_id(0), a[] = {7, 2, 9, 5, 4};
    out[i] = gcd(6, i), out[4 + i] = 0;
    add_down(out + 4 + i, i);
    out[8 + i] = is_even(10000 + i), out[12 + i] = select_rank(a, 0, 4, i), out[16 + i] = triangle(i, 0).z;
}
