//! Writes random kernels from idioms that have passes of their own: pointers that are one of several, atomic updates by
//! compare-and-swap, merges, and arrays of vectors that are taken apart.

use fastrand::Rng;

use super::generator::{OUTPUT_WORDS, PARAMETERS};

/// `read` may lead to any buffer, `write` to the work-item's own words, `old` and `fresh` to local arrays, and `own` to
/// private ones.
const STATEMENTS: [&str; 24] = [
    "read = COND ? in + SMALL : last;",
    "if (COND) read = (global const uint *)0; else read = in + item % 64;",
    "sum += read ? read[INDEX] : 1;",
    "for (uint c = 0; c < n + (item & 1); c++) { sum = sum * 3 + (read ? read[c] : 0); read = c & 1 ? in + c : last - c; }",
    "sum += last[-(int)(item % 4200)];",
    "write = COND ? (global uint *)out + 2 : (global uint *)alias + 12;",
    "write[SMALL] += sum;",
    "{ global uint *spare = write; write = other; other = spare; }",
    "for (uint c = 0; c < n; c++) { global uint *spare = write; write = other; other = spare; write[c] += other[c / 2] + sum; }",
    "sum += pick(write, other, COND)[SMALL];",
    "{ Rows rows = {{in, last - 70}}; sum += rows.at[sum & 1][INDEX]; }",
    "own = COND ? first : second;",
    "own[SMALL] += sum; sum ^= own[item % 8];",
    "for (uint c = 0; c < n; c++) { fresh[id] = old[(id + c) % size] + sum; BARRIER \
       local uint *spare = old; old = fresh; fresh = spare; }",
    "sum += (COND ? old : fresh)[(id + SMALL) % size]; BARRIER",
    "{ void *any = COND ? (void *)write : (void *)first; ((uint *)any)[SMALL] ^= sum; }",
    "BARRIER add(&old[sum % size], item); BARRIER sum += old[id]; BARRIER",
    "{ volatile global uint *at = &common[SMALL]; uint wanted, seen = *at; \
       do wanted = seen, seen = atomic_cmpxchg(at, wanted, wanted + sum); while (seen != wanted); }",
    "{ uint left = item % 9, right = 4090 - item % 5, to = 0; \
       while (to < 8) if (in[left] < in[right]) write[to++] = in[left++]; else write[to++] = in[right++] + 1; }",
    "for (uint c = 0; c < n * 4; c++) { uint next = in[sum % 4096]; sum = next > sum ? next - sum : sum * 5 + c; }",
    "{ uint4 sums[3] = {0}; for (uint c = 0; c < n; c++) for (int k = 0; k < 3; k++) sums[k] += vload4(c + k, in) * sum; \
       for (uint e = 0; e < n - 1; e++) sum += ((uint *)&sums[1])[e] ^ ((uint *)sums)[SMALL]; }",
    "sum += mul_hi((ulong)sum << 29 | in[item % 4096], 0xa3b195354a39b70dUL * (n + item)) >> SMALL;",
    "sum += mul_hi((long)(int)sum * 0x123456789L, -(long)in[item % 4096] << 20) >> SMALL;",
    "sum += as_uint(pown((float)(sum % 1000) / 7, 5)) + as_ulong(pow((double)(sum % 99) - 30.5, 3));",
];

const PRELUDE: &str = "
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE);
#define TRY wanted = seen, seen = atomic_cmpxchg(cell, wanted, wanted + value)
typedef struct { global const uint *at[2]; } Rows;
global uint *pick(global uint *one, global uint *other, bool is_one) { return is_one ? one : other; }
void add(volatile local uint *cell, uint value) {
    uint wanted, seen = *cell;
    TRY; if (seen == wanted) return; TRY; if (seen == wanted) return;
    do TRY; while (seen != wanted);
}
";

pub fn kernel(mut random: Rng) -> String {
    let mut statement = || {
        let mut pick = |choices: &[&'static str]| *random.choice(choices).unwrap();
        pick(&STATEMENTS)
            .replace(
                "COND",
                pick(&["(item & 1)", "(sum & 4)", "(n > 3)", "(id < 5)", "(get_group_id(0) & 1)"]),
            )
            .replace("SMALL", pick(&["3", "(sum % 8)", "(item % 8)", "n"]))
            .replace("INDEX", pick(&["1", "item", "sum % 5000", "-(int)(item % 80)", "(int)n - 4"]))
            + "\n"
    };
    let body: String = (0..12).map(|_| statement()).collect();
    format!(
        "{PRELUDE} kernel void k(global ulong *out, {PARAMETERS}) {{
         size_t item = get_global_linear_id();
         uint id = get_local_linear_id(), size = get_local_size(0) * get_local_size(1) * get_local_size(2);
         out += item * {OUTPUT_WORDS}; alias += item * {OUTPUT_WORDS};
         local uint one[512], two[512];
         local uint *old = one, *fresh = two;
         uint sum = in[item % 4096] ^ salt, first[8] = {{1, 2, 3, item}}, second[8] = {{sum}}, *own = first;
         global const uint *read = in, *last = in + 4095;
         global uint *write = (global uint *)out + 2, *other = (global uint *)alias + 22;
         one[id] = sum; two[id] = id; BARRIER
         {body}
         for (int i = 0; i < 8; i++) sum = sum * 31 + first[i] + 7 * second[i];
         out[0] = sum | (ulong)(old[id] + 3 * fresh[id]) << 32; }}"
    )
}
