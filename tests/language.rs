//! Builds each file under `tests/language/`, and runs its kernel `k` in both tiers.
//!
//! | Line | Meaning |
//! |---|---|
//! | `// options: -cl-std=CL2.0` | build options |
//! | `// launch: 64 16` | the global and local size; one work-item by default |
//! | `// expect: 3 1 4` | the first values of argument 0, a buffer of 256 ints that starts as 0, 1, 2... |
//! | `// error: TEXT` | the build fails, with this in its log |
//! | `// unit` | what follows is compiled by itself, and linked with the rest |
//!
//! Argument 1, if there is one, is an image whose four pixels are 10, 20, 30 and 40 in red. Argument 2 is a sampler.

mod common;

use std::ffi::OsStr;
use std::path::Path;
use std::ptr::{null, null_mut};

use opencl3::kernel::Kernel;
use opencl3::memory::*;
use opencl3::program::{CL_PROGRAM_BINARIES, Program, get_program_info, link_program};

use common::{Cl, in_child};

fn build(cl: &Cl, source: &str, options: &str) -> Result<Program, String> {
    let sources: Vec<_> = source.split("// unit\n").collect();
    if sources.len() == 1 {
        return cl.build(source, options);
    }
    let compile = |source| {
        let mut unit = Program::create_from_source(&cl.context, source).unwrap();
        let compiled = unit.compile(cl.context.devices(), options, &[], &[]);
        compiled.unwrap_or_else(|_| panic!("{}", unit.get_build_log(cl.device.id()).unwrap()));
        unit
    };
    let units: Vec<_> = sources.into_iter().map(compile).collect();
    let handles: Vec<_> = units.iter().map(Program::get).collect();
    // SAFETY: the handles are alive, and there is no callback.
    let linked =
        unsafe { link_program(cl.context.get(), cl.context.devices(), c"", &handles, None, null_mut()) };
    let binaries = Vec::<Vec<u8>>::from(get_program_info(linked.unwrap(), CL_PROGRAM_BINARIES).unwrap());
    Ok(Program::create_and_build_from_binary(&cl.context, &[&binaries[0]], "").unwrap())
}

fn run<T: Copy + Default>(cl: &Cl, program: &Program, [global, local]: [usize; 2], start: &[T]) -> Vec<T> {
    let (kernel, cells) = (Kernel::create(program, "k").unwrap(), cl.buffer(start));
    let mut pixels = [10f32, 20.0, 30.0, 40.0].map(|red| [red, 0.0, 0.0, 0.0]);
    let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_FLOAT };
    let sampler = Sampler::create(&cl.context, 0, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST).unwrap();
    // SAFETY: zero is a valid description, the pixels fit the image, and the arguments match the kernel.
    unsafe {
        let shape = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: 4,
            image_height: 1,
            ..std::mem::zeroed()
        };
        let image =
            Image::create(&cl.context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels.as_mut_ptr().cast())
                .unwrap();
        for (index, handle) in (0..kernel.num_args().unwrap()).zip([cells.get(), image.get(), sampler.get()])
        {
            kernel.set_arg(index, &handle).unwrap();
        }
        cl.queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &global, &local, &[]).unwrap();
    }
    cl.read(&cells, start.len())
}

fn check(cl: &Cl, source: &str) {
    let field = |name| source.lines().find_map(|line| line.strip_prefix(&format!("// {name}: ")));
    let numbers = |text: &str| text.split(' ').map(|word| word.parse().unwrap()).collect::<Vec<i32>>();
    let built = build(cl, source, field("options").unwrap_or(""));
    if let Some(text) = field("error") {
        let log = built.expect_err("the build should fail");
        return assert!(log.contains(text) && log.matches("error: ").count() == 1, "{log}");
    }
    let (sizes, expected) = (numbers(field("launch").unwrap_or("1 1")), numbers(field("expect").unwrap()));
    let program = built.unwrap_or_else(|log| panic!("{log}"));
    let cells = run(cl, &program, [0, 1].map(|index| sizes[index] as usize), &Vec::from_iter(0..256));
    assert_eq!(cells[..expected.len()], expected);
}

/// Does the work in a process for each tier, and in one whose kernels are built for the checks.
fn in_both_tiers(test: &str, work: impl FnOnce(&Cl)) {
    for tier in [("WEFTCL_NATIVE", "off"), ("WEFTCL_NATIVE", "always"), ("WEFTCL_CHECK", "races,uninit")] {
        let settings = [tier, ("WEFTCL_LOG", "perf")].map(|(name, it)| (name, OsStr::new(it)));
        let Some(log) = in_child(test, &settings) else { return work(&Cl::open()) };
        assert!(!log.contains("clang failed"), "{log}");
    }
}

#[test]
fn every_file_gives_what_it_expects() {
    in_both_tiers("every_file_gives_what_it_expects", |cl| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/language");
        let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!files.is_empty());
        files.retain(|file| {
            let work = std::panic::AssertUnwindSafe(|| check(cl, &std::fs::read_to_string(file).unwrap()));
            std::panic::catch_unwind(work).inspect_err(|_| eprintln!("in {}", file.display())).is_err()
        });
        assert!(files.is_empty(), "failed: {files:#?}");
    });
}

#[test]
fn a_macro_may_be_longer_than_an_argument_of_a_process() {
    let table: String = (0..40_000).map(|number| format!("{number},")).collect();
    let source =
        "constant int table[] = {TABLE}; kernel void k(global int *out) { *out = table[39998 + out[1]]; }";
    check(&Cl::open(), &format!("// options: -DTABLE={table}\n// expect: 39999\n{source}"));
}

#[test]
fn a_struct_of_pointers_keeps_its_name_and_leads_to_their_memory() {
    in_both_tiers("a_struct_of_pointers_keeps_its_name_and_leads_to_their_memory", |cl| {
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
    in_both_tiers("arithmetic_of_128_bits_agrees_with_rust", |cl| {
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
        for row in run(cl, &cl.build(&source, "").unwrap(), [512, 64], &start).chunks(ROW) {
            for ((text, rule), &got) in RULES.iter().zip(&row[2..]) {
                assert_eq!(got, rule(row[0], row[1]), "{text} of {:#x} and {:#x}", row[0], row[1]);
            }
        }
    });
}
