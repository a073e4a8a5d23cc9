//! The program API: sources, options, linking, binaries, argument information and the cache.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::ptr::null;

use opencl3::error_codes::*;
use opencl3::kernel::*;
use opencl3::program::*;

use crate::support::api::Cl;
use crate::support::in_child;

/// Runs the kernel `k` on one work-item, with a cell that starts at 5.
fn result_of(cl: &Cl, program: &Program) -> i32 {
    let (kernel, cell) = (Kernel::create(program, "k").unwrap(), cl.buffer(&[5]));
    // SAFETY: the kernel takes one buffer.
    unsafe { ExecuteKernel::new(&kernel).set_arg(&cell).set_global_work_size(1).enqueue_nd_range(&cl.queue) }
        .unwrap();
    cl.read(&cell, 1)[0]
}

fn run(cl: &Cl, source: &str, options: &str) -> i32 {
    result_of(cl, &cl.build(source, options).unwrap_or_else(|log| panic!("{log}")))
}

fn unbuilt(cl: &Cl, source: &str) -> Program {
    Program::create_from_source(&cl.context, source).unwrap()
}

fn from_binary(cl: &Cl, binary: &[u8]) -> opencl3::Result<Program> {
    // SAFETY: the devices are the context's.
    unsafe { Program::create_from_binary(&cl.context, cl.context.devices(), &[binary]) }
}

fn compiled(cl: &Cl, source: &str) -> Program {
    let mut program = unbuilt(cl, source);
    program.compile(cl.context.devices(), "", &[], &[]).unwrap();
    program
}

fn link(cl: &Cl, options: &str, inputs: &[&Program]) -> opencl3::Result<Program> {
    let inputs: Vec<_> = inputs.iter().map(|input| input.get()).collect();
    let options = std::ffi::CString::new(options).unwrap();
    // SAFETY: the handles are alive, and there is no callback.
    let linked = unsafe {
        link_program(cl.context.get(), cl.context.devices(), &options, &inputs, None, std::ptr::null_mut())
    }?;
    // opencl3's `Program` cannot hold a library that was just linked, so the result comes back as a binary.
    from_binary(cl, &Vec::<Vec<u8>>::from(get_program_info(linked, CL_PROGRAM_BINARIES)?)[0])
}

#[test]
fn a_failed_build_names_its_line_and_can_be_repaired() {
    let cl = Cl::open();
    let mut program = unbuilt(&cl, "kernel void k(global int *v) {\n\n    *v = MISSING;\n}");
    assert_eq!(program.build(cl.context.devices(), "").unwrap_err().0, CL_BUILD_PROGRAM_FAILURE);
    let log = program.get_build_log(cl.device.id()).unwrap();
    assert!(log.contains(":3:10: error") && log.contains("MISSING"), "{log}");
    assert_eq!(program.build(cl.context.devices(), "-load x.so").unwrap_err().0, CL_INVALID_BUILD_OPTIONS);
    program.build(cl.context.devices(), "-D MISSING=\"2 * 4\"").unwrap();
    assert_eq!(result_of(&cl, &program), 8);

    let _kernel = Kernel::create(&program, "k").unwrap();
    assert_eq!(program.build(cl.context.devices(), "").unwrap_err().0, CL_INVALID_OPERATION);
}

#[test]
fn an_undefined_function_fails_the_build_by_name() {
    let log = Cl::open()
        .build("int absent(int); kernel void k(global int *v) { *v = absent(1); }", "")
        .unwrap_err();
    assert!(log.contains("absent"), "{log}");
}

#[test]
fn macros_agree_with_the_device() {
    let cl = Cl::open();
    let source = "#if !defined(cl_khr_fp64) || defined(cl_khr_gl_msaa_sharing) || defined(cl_khr_mipmap_image)\n#error\n#endif
        kernel void k(global int *v) { *v = __OPENCL_C_VERSION__; }";
    for (options, version) in
        [("", 120), ("-cl-std=CL1.1", 110), ("-cl-std=CL3.0", 300), ("-cl-std=CL3.1", 310)]
    {
        assert_eq!(run(&cl, source, options), version);
    }
}

#[test]
fn objects_and_libraries_link() {
    const TRIPLE: &str = "inline int triple(int x) { return 3 * x; }\n";
    let cl = Cl::open();
    let header = unbuilt(&cl, &format!("{TRIPLE} int next(int);"));
    let mut main =
        unbuilt(&cl, "#include \"../lib/a.h\"\nkernel void k(global int *v) { *v = next(triple(*v)); }");
    main.compile(cl.context.devices(), "-cl-opt-disable", &[header.get()], &[c"../lib/a.h"]).unwrap();
    let parts =
        [&compiled(&cl, "int next(int x) { return x + 1; }"), &compiled(&cl, &format!("extern {TRIPLE}"))];
    let library = link(&cl, "-create-library", &parts).unwrap();

    assert_eq!(library.get_build_binary_type(cl.device.id()).unwrap(), CL_PROGRAM_BINARY_TYPE_LIBRARY);
    let mut program = link(&cl, "", &[&main, &library]).unwrap();
    program.build(cl.context.devices(), "").unwrap();
    assert_eq!(result_of(&cl, &program), 16);
    assert_eq!(link(&cl, "", &[&main]).unwrap_err().0, CL_LINK_PROGRAM_FAILURE);
}

#[test]
fn argument_information_survives_a_binary() {
    let cl = Cl::open();
    let built = cl
        .build("kernel void k(global const uint4 *restrict input, write_only image2d_t out) {}", "")
        .unwrap();
    let mut program = from_binary(&cl, &built.get_binaries().unwrap()[0]).unwrap();
    program.build(cl.context.devices(), "").unwrap();
    let kernel = Kernel::create(&program, "k").unwrap();
    assert_eq!(
        (kernel.get_arg_name(0).unwrap(), kernel.get_arg_type_name(0).unwrap()),
        ("input".into(), "uint4*".into())
    );
    assert_eq!(
        kernel.get_arg_type_qualifier(0).unwrap(),
        u64::from(CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT)
    );
    assert_eq!(kernel.get_arg_access_qualifier(1).unwrap(), CL_KERNEL_ARG_ACCESS_WRITE_ONLY);
}

#[test]
fn a_source_must_ask_for_argument_information() {
    let cl = Cl::open();
    let name = |options| cl.kernel("kernel void k(int count) {}", options).get_arg_name(0);
    assert_eq!(name("-cl-kernel-arg-info").unwrap(), "count");
    assert_eq!(name("").unwrap_err().0, CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
}

#[test]
fn kernel_attributes_keep_their_spelling() {
    let kernel = Cl::open().kernel("__attribute__((vec_type_hint(T))) kernel void k() {}", "-DT=uint4");
    assert_eq!(kernel.attributes().unwrap(), "vec_type_hint(uint4)");
}

#[test]
fn a_clone_keeps_its_own_arguments() {
    let cl = Cl::open();
    let (kernel, cell) =
        (cl.kernel("kernel void k(global int *v, int x) { *v = *v * 10 + x; }", ""), cl.buffer(&[0]));
    // SAFETY: the arguments match the kernel.
    unsafe {
        kernel.set_arg(0, &cell).and_then(|()| kernel.set_arg(1, &1)).unwrap();
        let clone = Kernel::new(clone_kernel(kernel.get()).unwrap());
        kernel.set_arg(1, &2).unwrap();
        for each in [&clone, &kernel] {
            cl.queue.enqueue_nd_range_kernel(each.get(), 1, null(), &1, null(), &[]).unwrap();
        }
    }
    assert_eq!(cl.read(&cell, 1), [12]);
}

#[test]
fn binaries_and_spirv_run_without_a_compiler() {
    if in_child(&[("PATH", OsStr::new("/nowhere"))]).is_some() {
        return;
    }
    // Made from `kernel void k(global int *v) { *v = *v * 8 + 2; }`. Users store binaries: never remake it.
    const FORMAT_1: &[u8] = include_bytes!("../fixtures/format-1.bin");
    let cl = Cl::open();
    let mut program = from_binary(&cl, FORMAT_1).unwrap();
    program.build(cl.context.devices(), "").unwrap();
    assert_eq!(result_of(&cl, &program), 42);
    assert_eq!(result_of(&cl, &cl.build_il(&FORMAT_1[56..FORMAT_1.len() - 32]).unwrap()), 42);
    assert_eq!(from_binary(&cl, &FORMAT_1[..FORMAT_1.len() - 1]).unwrap_err().0, CL_INVALID_BINARY);
    assert!(cl.build("kernel void k() {}", "").unwrap_err().contains("apt install"));
}

#[test]
fn a_stuck_compiler_fails_the_build() {
    let clang = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stuck-clang");
    if std::env::var_os("WEFTCL_CLANG").is_none_or(|chosen| chosen != clang) {
        std::fs::write(&clang, "#!/bin/sh\nexec sleep 600\n").unwrap();
        std::fs::set_permissions(&clang, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let settings = [("WEFTCL_CLANG", clang.as_os_str()), ("WEFTCL_COMPILE_SECONDS", OsStr::new("1"))];
    if in_child(&settings).is_none() {
        let log = Cl::open().build("kernel void k() {}", "").unwrap_err();
        assert!(log.contains("was stopped after 1 seconds"), "{log}");
    }
}

#[test]
fn the_cache_notices_changed_and_new_headers() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    let settings = [("WEFTCL_CACHE", cache.as_os_str()), ("WEFTCL_LOG", OsStr::new("perf"))];
    if let Some(log) = in_child(&settings) {
        assert_eq!(
            (log.matches("compiling a source").count(), log.matches("found a source").count()),
            (3, 3),
            "{log}"
        );
        return;
    }
    let cl = Cl::open();
    let (first, second) = (folder.path().join("a b"), folder.path().join("c"));
    let options = format!("-I \"{}\" -I{}", first.display(), second.display());
    for (folder, value) in [(&second, 1), (&second, 2), (&first, 3)] {
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("n.h"), format!("#define N {value}\n")).unwrap();
        for _ in 0..2 {
            assert_eq!(run(&cl, "#include <n.h>\nkernel void k(global int *v) { *v = N; }", &options), value);
        }
    }
}
