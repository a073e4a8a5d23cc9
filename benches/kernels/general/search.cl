// A walk down an implicit tree: every load depends on the last.
// global: 262144
// args: out:u32:262144 in:u32:262144 in:u32:65536 int:65536
kernel void run(global uint *found, global const uint *keys, global const uint *table, int n) {
    uint key = keys[get_global_id(0)];
    int low = 0, high = n - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table[middle] < key) low = middle + 1; else high = middle;
    }
    found[get_global_id(0)] = low;
}
