//! Forms of source that need more than a file under `tests/language/`.

use std::ptr::null;

use opencl3::kernel::Kernel;
use opencl3::memory::*;

use crate::cases::{Case, api};
use crate::support::api::{Cl, in_each_tier};

#[test]
fn a_macro_may_be_longer_than_an_argument_of_a_process() {
    let table: String = (0..40_000).map(|number| format!("{number},")).collect();
    let source =
        "constant int table[] = {TABLE}; kernel void k(global int *out) { *out = table[39998 + out[1]]; }";
    let lines = format!("//! options -DTABLE={table}\n//! buffer int 0 1 => 39999 1\n{source}");
    api::check(&Cl::open(), &Case::parse(&lines));
}

#[test]
fn a_struct_of_pointers_keeps_its_name_and_leads_to_their_memory() {
    in_each_tier(|cl| {
        let source = "
            typedef struct { char tag; global int *values; } Span;
            union Either { long number; Span spans[2]; };
            #define KERNEL(name) kernel __attribute__((vec_type_hint(int))) void name
            KERNEL(k)(global int *, Span, union Either);
            KERNEL(k)(global int *out, const Span span,
                      union Either either) {
                local int shared[1];
                either.spans[1].tag++;
                shared[0] = span.values[1] + span.tag;
                out[0] = shared[0] * either.spans[1].values[0] + either.spans[1].tag;
            }
            kernel void address(global int *memory, global ulong *out) { *out = (ulong)memory; }";
        let program = cl.build(source, "-cl-std=CL2.0 -cl-kernel-arg-info -Werror").unwrap();
        let [k, address] = ["k", "address"].map(|name| Kernel::create(&program, name).unwrap());
        let described = |index| [k.get_arg_type_name(index).unwrap(), k.get_arg_name(index).unwrap()];
        assert_eq!([described(1), described(2)], [["Span", "span"], ["union Either", "either"]]);
        let (memory, place, out) = (cl.buffer(&[10, 20]), cl.buffer(&[0u64]), cl.buffer(&[0]));
        // SAFETY: the arguments match the kernels, which stay inside their buffers.
        unsafe {
            address.set_arg(0, &memory.get()).and(address.set_arg(1, &place.get())).unwrap();
            cl.queue.enqueue_nd_range_kernel(address.get(), 1, null(), &1, &1, &[]).unwrap();
            let at = cl.read(&place, 1)[0];
            k.set_arg(0, &out.get()).and(k.set_arg(1, &[3, at])).and(k.set_arg(2, &[0, 0, 4, at])).unwrap();
            cl.queue.enqueue_nd_range_kernel(k.get(), 1, null(), &1, &1, &[]).unwrap();
        }
        assert_eq!(cl.read(&out, 1), [235]);
    });
}

#[test]
fn arithmetic_of_128_bits_agrees_with_rust() {
    type Rule = fn(u128, u128) -> u128;
    const RULES: [(&str, Rule); 19] = [
        ("x + y", u128::wrapping_add),
        ("x - y", u128::wrapping_sub),
        ("x * y", u128::wrapping_mul),
        ("x / y", |x, y| x / y),
        ("x % y", |x, y| x % y),
        ("(S)x / (S)y", |x, y| (x as i128).wrapping_div(y as i128) as u128),
        ("(S)x % (S)y", |x, y| (x as i128).wrapping_rem(y as i128) as u128),
        ("x << y", |x, y| x << (y % 128)),
        ("x >> y", |x, y| x >> (y % 128)),
        ("(S)x >> y", |x, y| (x as i128 >> (y % 128)) as u128),
        ("x < y", |x, y| (x < y).into()),
        ("(S)x >= (S)y", |x, y| (x as i128 >= y as i128).into()),
        ("__builtin_clzll(y)", |_, y| y.leading_zeros().into()),
        ("__builtin_ctzll(y)", |_, y| y.trailing_zeros().into()),
        ("as_uint((float)(S)x)", |x, _| (x as i128 as f32).to_bits().into()),
        ("as_ulong((double)x)", |x, _| (x as f64).to_bits().into()),
        ("(S)((double)(S)x / 2)", |x, _| (x as i128 as f64 / 2.0) as i128 as u128),
        ("__builtin_mul_overflow(x, y, &z)", |x, y| x.overflowing_mul(y).1.into()),
        ("__builtin_sub_overflow(x, (S)y, &z)", |x, y| x.checked_add_signed(-(y as i128)).is_none().into()),
    ];
    const ROW: usize = RULES.len() + 2;
    in_each_tier(|cl| {
        let results: String =
            RULES.iter().zip(2..).map(|((text, _), at)| format!("row[{at}] = {text};\n")).collect();
        let source = format!(
            "typedef long long S; typedef unsigned long long U;
            kernel void k(global U *row) {{ row += get_global_id(0) * {ROW}; U x = row[0], y = row[1], z; {results} }}"
        );
        let mut random = fastrand::Rng::with_seed(1);
        let mut operand = || {
            (random.i128(..) >> random.u8(..128) << (random.u8(..2) * random.u8(..100))).max(i128::MIN + 1)
                as u128
        };
        let start: Vec<u128> = (0..512 * ROW).map(|_| operand().max(1)).collect();
        let (kernel, rows) = (cl.kernel(&source, ""), cl.buffer(&start));
        // SAFETY: the kernel takes one buffer, which has a row for each work-item.
        unsafe {
            kernel.set_arg(0, &rows.get()).unwrap();
            cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &512, &64, &[]).unwrap();
        }
        for row in cl.read(&rows, start.len()).chunks(ROW) {
            for ((text, rule), &got) in RULES.iter().zip(&row[2..]) {
                assert_eq!(got, rule(row[0], row[1]), "{text} of {:#x} and {:#x}", row[0], row[1]);
            }
        }
    });
}
