//! options -cl-std=CL2.0
//! buffer int 0..256 => 1 2 1 98 12 ?
typedef struct __attribute__((packed)) link { char value; constant struct link *next; } link;
extern constant link second;
constant link first = {1, &second}, second = {2, &first};
constant char *constant words[] = {"a", 0, "ab"};
global int cells[100000] = {[7] = 5, [99999] = 7};
int *global last = &cells[99999];
kernel void k(global int *out) {
    constant link *at = &first;
    for (int i = 0; i < 3; i++, at = at->next) out[i] = at->value;
    out[3] = words[2][1], out[4] = *last + cells[7];
}
