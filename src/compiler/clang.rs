//! Compiles OpenCL C with clang and llvm-spirv, or finds the result in the cache.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::SystemTime;

use super::given::{Header, Overlay};
use super::included::{self, Watched};
use super::wire::{Reader, Writer};
use super::{Options, features};
use crate::config::{Topic, log, settings};
use crate::spirv;
use crate::toolchain::cache::{Key, user_cache};
use crate::toolchain::{self, Failure, Output, Tool};

const NO_COMPILER: &str = "error: building OpenCL C needs clang and llvm-spirv of the same LLVM version, and PATH has no \
    such pair.\nInstall them (on Debian 12: apt install clang-15 llvm-spirv-15), or name them in WEFTCL_CLANG and \
    WEFTCL_LLVM_SPIRV.\nPrograms from SPIR-V or from binaries run without them.\n";

/// No cache key shows what these give. Forbidding them at first makes clang tell whether a source uses one.
const UNCACHEABLE: &str = "__DATE__ __TIME__ __TIMESTAMP__ __has_include __has_include_next __has_embed";

/// Gives a SPIR-V module and the build log.
pub fn compile(source: &[u8], given: &[Header<'_>], options: &Options) -> Result<Output, Failure> {
    let (clang, translator) = toolchain::clang()
        .zip(toolchain::llvm_spirv())
        .ok_or_else(|| Failure::Refused(NO_COMPILER.into()))?;
    let folders: Vec<PathBuf> = options.include_folders.iter().cloned().chain([".".into()]).collect();
    let mut arguments = clang_arguments(clang, options);
    arguments.extend(folders.iter().map(|folder| OsString::from_iter(["-I".as_ref(), folder.as_os_str()])));
    let tools = [clang, translator].map(|tool| tool.fingerprint.as_bytes());
    let texts =
        arguments.iter().map(|word| word.as_bytes()).chain(given.iter().flat_map(|it| [it.name, it.source]));
    let key = Key::new([&b"source 2"[..], source].into_iter().chain(tools).chain(texts));
    if let Some(output) = user_cache().and_then(|cache| read_entry(&cache.get(key)?)) {
        log(Topic::Perf, format_args!("found a source of {} bytes in the cache", source.len()));
        return Ok(output);
    }
    log(
        Topic::Perf,
        format_args!("compiling a source of {} bytes with {}", source.len(), clang.path.display()),
    );
    let (start, overlay) = (SystemTime::now(), Overlay::new(given, &folders)?);
    arguments.extend(overlay.arguments());
    let run = |preamble: &str| {
        let input = [preamble.as_bytes(), b"#line 1\n", source, b"\n"].concat();
        clang.run_with_files(&arguments, &input, &overlay.files, settings().compile_time)
    };
    let undefine: String = UNCACHEABLE.split(' ').map(|name| format!("#undef {name}\n")).collect();
    let first = run(&format!(
        "#pragma clang diagnostic push\n#pragma clang diagnostic ignored \"-Weverything\"\n\
        {undefine}#pragma GCC poison {UNCACHEABLE}\n#pragma clang diagnostic pop\n"
    ));
    let is_cacheable =
        !matches!(&first, Ok(Output { log, .. }) | Err(Failure::Refused(log)) if log.contains("poisoned"));
    let Output { bytes, log } = if is_cacheable { first } else { run("") }?;
    let Some((code, read)) = included::split_rule(&bytes).filter(|(code, _)| !code.is_empty()) else {
        return Err(Failure::Refused(log + "error: the compiler gave no output\n"));
    };
    let output = Output { log, ..translator.run(&translator_arguments(), code, settings().compile_time)? };
    let read: Vec<_> = read.into_iter().filter(|path| !overlay.hides(path)).collect();
    if let Some(cache) = user_cache().filter(|_| is_cacheable)
        && let Some(watched) = Watched::unchanged_since(start, &read, &folders)
    {
        cache.put(key, &write_entry(&output, &watched));
    }
    Ok(output)
}

fn clang_arguments(clang: &Tool, options: &Options) -> Vec<OsString> {
    const FIXED: &str = "-cc1 -triple spir64-unknown-unknown -x cl - -o - -emit-llvm-bc -O0 -disable-llvm-passes \
        -disable-free -disable-llvm-verifier -discard-value-names -ffp-contract=on -ferror-limit 20 -nostdsysteminc \
        -finclude-default-header -fdeclare-opencl-builtins -cl-kernel-arg-info -U__SPIR__ -U__SPIR64__ \
        -debug-info-kind=line-tables-only -dwarf-version=4 -fdebug-compilation-dir=. -D__IMAGE_SUPPORT__=1";
    // At -O0 a plain `inline` function would stay undefined.
    const NO_INLINE: &str = "-Dinline= -D__inline= -D__inline__= -Wno-macro-redefined";
    // Programs written for GPUs rely on these being warnings.
    const LENIENT: &str =
        "-Wno-unknown-warning-option -Wno-error=incompatible-pointer-types -Wno-error=int-conversion";

    let mut words: Vec<String> =
        [FIXED, NO_INLINE].iter().flat_map(|part| part.split_whitespace()).map(Into::into).collect();
    words.extend(["-dependency-file", "-", "-MT", included::RULE_TARGET].map(Into::into));
    if !options.for_clang.iter().any(|option| option == "-Werror") {
        words.extend(LENIENT.split_whitespace().map(Into::into));
    }
    // SPIR-V's own hint has no sign, so the type's name travels in an annotation.
    words.push("-D__weftcl_text(type)=#type".into());
    words.push(
        r#"-Dvec_type_hint(type)=vec_type_hint(type),annotate("vec_type_hint("__weftcl_text(type)")")"#
            .into(),
    );
    if matches!(clang.version, Some(15 | 16)) {
        words.push("-no-opaque-pointers".into());
    }
    let number = |(major, minor)| major * 100 + minor * 10;
    words.push(format!("-D__OPENCL_VERSION__={}", number(features::VERSION)));
    words.push("-DCL_VERSION_3_1=310".into());
    let language = options.language_version();
    let (major, minor) = language.min((3, 0));
    words.push(format!("-cl-std=CL{major}.{minor}"));
    if language > (3, 0) {
        words.push(format!("-D__OPENCL_C_VERSION__={}", number(language)));
    }

    let extensions = features::EXTENSIONS.iter().map(|extension| extension.0);
    // Clang derives 2.0's features from the version, and older versions have none.
    let is_visible =
        |name: &&str| major >= 3 || name.contains("_dot_product") || (major == 2 && name.contains("_ext_"));
    let mut names: Vec<&str> =
        extensions.chain(features::FEATURES.iter().copied().filter(is_visible)).collect();
    if major == 2 && features::has("__opencl_c_subgroups") {
        names.push("cl_khr_subgroups");
    }
    words.push(format!("-cl-ext=-all,+{}", names.join(",+")));
    words.extend(names.iter().map(|name| format!("-D{name}=1")));
    if options.fast_math {
        words.push("-D__FAST_RELAXED_MATH__=1".into());
    }
    words.into_iter().map(OsString::from).chain(options.for_clang.iter().cloned()).collect()
}

fn translator_arguments() -> Vec<OsString> {
    // llvm-spirv refuses names that it does not know, so these are the ones that all versions have.
    const WANTED: [&str; 6] = [
        "SPV_KHR_bit_instructions",
        "SPV_KHR_integer_dot_product",
        "SPV_KHR_no_integer_wrap_decoration",
        "SPV_KHR_subgroup_rotate",
        "SPV_EXT_shader_atomic_float_add",
        "SPV_EXT_shader_atomic_float_min_max",
    ];
    let extensions = WANTED.iter().filter(|name| spirv::EXTENSIONS.contains(name));
    let extensions = extensions.fold("--spirv-ext=-all".to_owned(), |list, name| format!("{list},+{name}"));
    let fixed =
        ["-", "-o", "-", "--spirv-max-version=1.4", "--preserve-ocl-kernel-arg-type-metadata-through-string"];
    fixed.into_iter().chain([&*extensions]).map(OsString::from).collect()
}

fn write_entry(output: &Output, watched: &Watched) -> Vec<u8> {
    let mut entry = Writer::default();
    watched.write(&mut entry);
    entry.bytes(output.log.as_bytes());
    entry.bytes(&output.bytes);
    entry.0
}

fn read_entry(entry: &[u8]) -> Option<Output> {
    let mut entry = Reader(entry);
    Watched::check(&mut entry)?;
    let log = String::from_utf8_lossy(entry.bytes()?).into_owned();
    Some(Output { log, bytes: entry.bytes()?.to_vec() })
}
