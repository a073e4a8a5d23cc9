// A loop that probes a hash table is inlined 96 times. Each copy may wait for other work-items.
// global: 1024
// local: 64
// args: out:u32:1024 in:u32:1048576:1
uint insert(global uint *table, uint key) {
    for (uint slot = key * 2654435761u >> 12;; slot = (slot + 1) & 0xfffff) {
        uint old = atomic_cmpxchg(table + slot, 0, key);
        if (old == 0 || old == key) return table[slot];
    }
}
#define FOUR(action) action action action action
kernel void run(global uint *sums, global uint *table) {
    uint key = get_global_id(0) * 96, sum = 0;
#define SIX sum += insert(table, ++key); sum += insert(table, ++key); FOUR(sum += insert(table, ++key);)
    FOUR(FOUR(SIX))
    sums[get_global_id(0)] = sum;
}
