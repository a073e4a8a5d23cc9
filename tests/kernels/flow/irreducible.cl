// A cycle with two entries, left by each work-item at another time.
//! global 300
//! buffer int 0*300 => 0 12 121 2121 1212121 1212121212 ...
kernel void k(global int *out) {
    int kind = get_global_id(0) % 6, trail = 0;
    int steps = kind < 2 ? 2 * kind : kind < 4 ? kind + 1 : 3 * kind - 5;
    if (kind == 3) goto second;
first:
    if (steps-- == 0) goto done;
    trail = trail * 10 + 1;
second:
    if (steps-- == 0) goto done;
    trail = trail * 10 + 2;
    goto first;
done:
    out[get_global_id(0)] = trail;
}
