//! options -cl-std=CLC++2021
//! buffer int 0 0 3 4 => 7 9 3 4
template <class T, int N, class F> T fold(const T (&values)[N], F step) {
    T total{};
    for (auto &value : values) total = step(total, value);
    return total;
}

struct OnExit {
    global int *place;
    ~OnExit() { *place = max(9, *place); }
};

kernel void k(global int *out) {
    OnExit last{out + 1};
    int values[] = {out[2], out[3]};
    out[0] = fold(values, [](int a, int b) { return a + b; });
}
