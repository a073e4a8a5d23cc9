//! Compiles OpenCL C with `clang -O0 | llvm-spirv`, or finds the result in the cache.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::wire::{Reader, Writer};
use super::{Options, features, headers};
use crate::config::{Topic, log, settings};
use crate::spirv;
use crate::toolchain::cache::{Key, user_cache};
use crate::toolchain::{self, Failure, Output, Tool};

const NO_COMPILER: &str = "error: building OpenCL C needs clang and llvm-spirv of the same LLVM version, and PATH has no \
    such pair.\nInstall them (on Debian 12: apt install clang-15 llvm-spirv-15), or name them in WEFTCL_CLANG and \
    WEFTCL_LLVM_SPIRV.\nPrograms from SPIR-V or from binaries run without them.\n";

/// Their values are not in the key, so a source that names one is never cached.
const UNCACHEABLE: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", "__has_include"];

/// A header that the application passed to `clCompileProgram`.
pub struct Header<'a> {
    pub name: &'a [u8],
    pub source: &'a [u8],
}

/// Gives a SPIR-V module and the build log.
pub fn compile(source: &[u8], embedded: &[Header<'_>], options: &Options) -> Result<Output, Failure> {
    let (clang, translator) = toolchain::clang()
        .zip(toolchain::llvm_spirv())
        .ok_or_else(|| Failure::Refused(NO_COMPILER.into()))?;
    let job = Job {
        source,
        embedded,
        folders: options.include_folders.iter().cloned().chain([".".into()]).collect(),
        stages: [(clang, clang_arguments(clang, options)), (translator, translator_arguments())],
    };
    let key = job.key();
    if let Some(output) = user_cache().and_then(|cache| read_entry(&cache.get(key)?)) {
        log(Topic::Perf, format_args!("found a source of {} bytes in the cache", source.len()));
        return Ok(output);
    }
    log(
        Topic::Perf,
        format_args!("compiling a source of {} bytes with {}", source.len(), clang.path.display()),
    );
    let (output, headers) = job.run()?;
    if let Some(cache) = user_cache().filter(|_| job.is_cacheable(&headers)) {
        cache.put(key, &write_entry(&output, &Vec::from_iter(headers::with_rivals(&headers, &job.folders))));
    }
    Ok(output)
}

struct Job<'a> {
    source: &'a [u8],
    embedded: &'a [Header<'a>],
    folders: Vec<PathBuf>,
    stages: [(&'a Tool, Vec<OsString>); 2],
}

impl Job<'_> {
    /// All the text that is known before clang runs.
    fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let arguments =
            self.stages.iter().flat_map(|(_, arguments)| arguments).map(|argument| argument.as_bytes());
        let embedded = self.embedded.iter().flat_map(|header| [header.name, header.source]);
        arguments.chain(embedded).chain([self.source])
    }

    fn key(&self) -> Key {
        let tools = self.stages.iter().map(|(tool, _)| tool.fingerprint.as_bytes());
        let folders = self.folders.iter().map(|folder| folder.as_os_str().as_bytes());
        Key::new([&b"source 1"[..]].into_iter().chain(tools).chain(folders).chain(self.texts()))
    }

    fn is_cacheable(&self, headers: &[PathBuf]) -> bool {
        let is_stable = |text: &[u8]| {
            let text = String::from_utf8_lossy(text);
            !UNCACHEABLE.iter().any(|word| text.contains(word))
        };
        self.texts().all(is_stable)
            && headers.iter().all(|path| headers::read(path).is_some_and(|text| is_stable(&text)))
    }

    /// Also gives the files that were included.
    fn run(&self) -> Result<(Output, Vec<PathBuf>), Failure> {
        let [(clang, arguments), (translator, translator_arguments)] = &self.stages;
        let mut arguments = arguments.clone();
        let may_include =
            ["include", "import"].iter().any(|word| String::from_utf8_lossy(self.source).contains(word));
        let scratch =
            may_include.then(|| tempfile::Builder::new().prefix("weftcl-").tempdir()).transpose()?;
        if let Some(scratch) = &scratch {
            let folder = write_headers(scratch.path(), self.embedded)?;
            arguments.extend([joined("-I", &folder), "-MT".into(), "out".into(), "-dependency-file".into()]);
            arguments.push(scratch.path().join("rule").into());
        }
        arguments.extend(self.folders.iter().map(|folder| joined("-I", folder)));

        let stages = [(*clang, &arguments[..]), (*translator, &translator_arguments[..])];
        let output = toolchain::run_pipeline(&stages, self.source, settings().compile_time)?;
        if output.bytes.is_empty() {
            return Err(Failure::Refused(output.log + "error: the compiler gave no output\n"));
        }
        let Some(scratch) = scratch else { return Ok((output, Vec::new())) };
        let mut included = headers::parse_rule(&std::fs::read(scratch.path().join("rule"))?);
        included.retain(|path| !path.starts_with(scratch.path()) && !path.ends_with("opencl-c-base.h"));
        Ok((output, included))
    }
}

fn joined(flag: &str, path: &Path) -> OsString {
    let mut word = OsString::from(flag);
    word.push(path);
    word
}

/// Gives the folder to search. It lies deep enough in `scratch` for names that start with `..`.
fn write_headers(scratch: &Path, embedded: &[Header<'_>]) -> Result<PathBuf, Failure> {
    let names = || embedded.iter().map(|header| Path::new(OsStr::from_bytes(header.name)));
    let depth =
        names().map(|name| name.components().filter(|&part| part == Component::ParentDir).count()).max();
    let folder = (0..=depth.unwrap_or(0)).fold(scratch.to_owned(), |folder, _| folder.join("headers"));
    // Of two headers with one name the first counts, so it is written last.
    for (name, header) in names().zip(embedded).rev() {
        if name.has_root() {
            return Err(Failure::Refused(format!(
                "error: the header name {} is not relative\n",
                name.display()
            )));
        }
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(&folder))?;
        std::fs::write(path, header.source)?;
    }
    Ok(folder)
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

fn write_entry(output: &Output, watched: &[PathBuf]) -> Vec<u8> {
    let mut entry = Writer::default();
    entry.list(watched, |entry, path| {
        entry.bytes(path.as_os_str().as_bytes());
        entry.bytes(&headers::state_of(path));
    });
    entry.bytes(output.log.as_bytes());
    entry.bytes(&output.bytes);
    entry.0
}

fn read_entry(entry: &[u8]) -> Option<Output> {
    let mut entry = Reader(entry);
    entry.list(|entry| {
        let path = Path::new(OsStr::from_bytes(entry.bytes()?));
        (headers::state_of(path) == entry.bytes()?).then_some(())
    })?;
    let log = String::from_utf8_lossy(entry.bytes()?).into_owned();
    Some(Output { log, bytes: entry.bytes()?.to_vec() })
}
