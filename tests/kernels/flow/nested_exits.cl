// Break, continue, goto and return out of two loops.
//! global 100
//! buffer int -1*100 => 12 8 2 -1 6 ...
//! value int 4
kernel void k(global int *out, int n) {
    int kind = get_global_id(0) % 5, count = 0;
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            if (kind == 0 && j == i) continue;
            if (kind == 1 && j == 2) break;
            if (kind == 2 && j == 2) goto done;
            if (kind == 3 && i == 3) return;
            if (kind == 4 && j >= i) break;
            count++;
        }
    }
done:
    out[get_global_id(0)] = count;
}
