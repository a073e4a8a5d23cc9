//! One run of clang, from OpenCL C to the text of LLVM's IR. It is the same for all versions from 15 on.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::PathBuf;

use weftcl_host::config::settings;
use weftcl_host::toolchain;
use weftcl_host::toolchain::{Failure, Output, Tool};
use weftcl_profile::profile;

use super::excerpt::Excerpts;
use super::given::{Header, Overlay};
use super::inline::Omitted;
use super::struct_arguments::StandIns;
use super::{Options, PortableSource, features, included, library};

/// The file name in diagnostics about [`Attempt::declarations`], whose lines count from one.
pub const DECLARATIONS_FILE: &str = "<built-in functions>";

/// No cache key shows what these give. Forbidding them makes clang tell whether a source uses one.
const UNCACHEABLE: &str = "__DATE__ __TIME__ __TIMESTAMP__ __has_include __has_include_next __has_embed";

pub struct ClangJob<'a> {
    pub clang: &'static Tool,
    pub source: &'a [u8],
    pub options: &'a Options,
    /// Where `#include` searches.
    pub folders: Vec<PathBuf>,
    pub arguments: Vec<OsString>,
    given: &'a [Header<'a>],
    overlay: Overlay,
}

/// What differs between the runs for one source.
#[derive(Default)]
pub struct Attempt {
    pub allows_uncacheable: bool,
    pub drops_loop_hints: bool,
    pub passes_structs_as_bytes: bool,
    pub omitted: Option<Omitted>,
    /// Prototypes and macros that come before the source.
    pub declarations: Vec<String>,
}

pub struct Emitted {
    pub text: Vec<u8>,
    pub log: String,
    /// The real files that were included.
    pub read: Vec<PathBuf>,
}

impl<'a> ClangJob<'a> {
    pub fn new(source: &'a [u8], options: &'a Options) -> Result<ClangJob<'a>, Failure> {
        let missing = || Failure::Refused(format!("error: {}\n", toolchain::NO_CLANG));
        let clang = toolchain::clang().ok_or_else(missing)?;
        let folders: Vec<PathBuf> = options.include_folders.iter().cloned().chain([".".into()]).collect();
        let mut arguments = arguments(options);
        arguments
            .extend(folders.iter().map(|folder| OsString::from_iter(["-I".as_ref(), folder.as_os_str()])));
        let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
        Ok(ClangJob { clang, source, options, folders, arguments, given: &[], overlay: Overlay::default() })
    }

    pub fn add_headers(&mut self, given: &'a [Header<'a>]) -> Result<(), Failure> {
        self.given = given;
        self.overlay = Overlay::new(given, &self.folders)?;
        self.arguments.extend(self.overlay.arguments());
        Ok(())
    }

    /// What reports may quote, if a check or another tool is on.
    pub fn excerpts(&self, included: &[PathBuf]) -> Option<Excerpts> {
        let is_whole = describes_source(self.options) || settings().coverage.is_some();
        let is_wanted = is_whole || settings().checks.look_inside_kernels();
        is_wanted.then(|| Excerpts::new(self.source, self.given, &self.folders, included, is_whole))
    }

    /// Only for a capture.
    pub fn portable_source(&self, included: &[PathBuf]) -> Option<PortableSource> {
        settings().capture.as_ref()?;
        PortableSource::new(self.source, self.given, &self.folders, included, self.options)
    }

    /// All that the program has written: its source, macros and headers.
    pub fn texts(&self, included: &[PathBuf]) -> Vec<Cow<'_, [u8]>> {
        let given = self.given.iter().map(|header| header.source);
        let held = [self.source, &self.options.directives].into_iter().chain(given).map(Cow::from);
        let files = included.iter().filter(|path| path.is_file()).filter_map(|path| std::fs::read(path).ok());
        held.chain(files.map(Cow::from)).collect()
    }

    /// Runs the preprocessor alone.
    pub fn expand(&self, attempt: &Attempt) -> Result<Emitted, Failure> {
        self.invoke("-E", &self.input(attempt))
    }

    pub fn run(&self, attempt: &Attempt) -> Result<Emitted, Failure> {
        if !attempt.drops_loop_hints && !attempt.passes_structs_as_bytes && attempt.omitted.is_none() {
            return self.invoke("-emit-llvm", &self.input(attempt));
        }
        let Emitted { mut text, log, read } = self.expand(attempt)?;
        if attempt.drops_loop_hints {
            text = without_loop_hints(&text);
        }
        let mut stand_ins = StandIns::default();
        if attempt.passes_structs_as_bytes {
            match self.invoke("-fsyntax-only -ferror-limit 0 -fno-diagnostics-use-presumed-location", &text) {
                Err(Failure::Refused(errors)) => text = stand_ins.rewrite(&text, &errors),
                other => drop(other?),
            }
        }
        if let Some(omitted) = &attempt.omitted {
            text = omitted.rewrite(&text);
        }
        let emitted = self.invoke("-emit-llvm", &text)?;
        Ok(Emitted { text: stand_ins.restore(emitted.text), log: log + &emitted.log, read })
    }

    /// The prelude counts as a system header, so a source may repeat its definitions. The options' macros are
    /// text too, since Linux limits the length of an argument.
    fn input(&self, attempt: &Attempt) -> Vec<u8> {
        let mut head = String::from(
            "#pragma clang diagnostic push\n#pragma clang diagnostic ignored \"-Weverything\"\n# 1 \"<prelude>\" 3\n\
            #pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
        );
        head += &library::prelude();
        if !attempt.allows_uncacheable {
            head.extend(
                UNCACHEABLE.split(' ').map(|name| format!("#undef {name}\n#pragma GCC poison {name}\n")),
            );
        }
        head += &format!("# 1 \"{DECLARATIONS_FILE}\" 3\n{}\n", attempt.declarations.join("\n"));
        head += "#pragma OPENCL EXTENSION all : disable\n# 1 \"<options>\"\n#pragma clang diagnostic pop\n#line 1\n";
        // Without a final newline, clang's diagnostics and line tables are far slower.
        [head.as_bytes(), &self.options.directives, b"#line 1 \"<stdin>\"\n", self.source, b"\n"].concat()
    }

    fn invoke(&self, action: &str, input: &[u8]) -> Result<Emitted, Failure> {
        let arguments =
            Vec::from_iter(self.arguments.iter().cloned().chain(action.split(' ').map(Into::into)));
        let Output { bytes: mut text, log } =
            self.clang.run_with_files(&arguments, input, &self.overlay.files, settings().compile_time)?;
        // A host may take the exit status, and then only the output tells how clang ended.
        let Some((code @ [_, ..], mut read)) = included::split_rule(&text) else {
            let remark = if log.contains("error") {
                ""
            } else {
                "error: clang ended before its output was complete\n"
            };
            return Err(Failure::Refused(log + remark));
        };
        text.truncate(code.len());
        read.retain(|path| !self.overlay.hides(path));
        Ok(Emitted { text, log, read })
    }
}

/// Whether the module is to have its variables, its types and all of its text.
fn describes_source(options: &Options) -> bool {
    options.debug_info || settings().describes_source()
}

fn without_loop_hints(text: &[u8]) -> Vec<u8> {
    let is_hint = |line: &[u8]| {
        ["#pragma unroll", "#pragma clang loop"].iter().any(|it| line.starts_with(it.as_bytes()))
    };
    let lines = text.split(|&byte| byte == b'\n').map(|line| if is_hint(line) { &[] } else { line });
    lines.collect::<Vec<_>>().join(&b'\n')
}

fn arguments(options: &Options) -> Vec<OsString> {
    // No pass runs. The level only makes clang emit the bodies of `inline` functions.
    const FIXED: &str = "-cc1 -triple spir64-unknown-unknown -x cl - -o - -O1 -disable-llvm-passes \
        -relaxed-aliasing -disable-free -disable-llvm-verifier \
        -ffp-contract=on -ferror-limit 20 -nostdsysteminc -fdeclare-opencl-builtins -cl-kernel-arg-info \
        -gno-column-info -dwarf-version=4 -fdebug-compilation-dir=. \
        -U__SPIR__ -U__SPIR64__ -DCL_VERSION_3_1=310 -D__opencl_subgroup_builtins=1 \
        -Wno-unknown-warning-option -Wno-macro-redefined -Wno-reserved-identifier -Wno-atomic-alignment";
    // Programs written for GPUs rely on these being warnings.
    const LENIENT: &str =
        "-Wno-error=incompatible-pointer-types -Wno-error=int-conversion -Wno-error=implicit-int";

    let mut words: Vec<String> = FIXED.split_whitespace().map(Into::into).collect();
    let detail = if describes_source(options) { "limited" } else { "line-tables-only" };
    words.push(format!("-debug-info-kind={detail}"));
    // The checks need to know variables. This also keeps their builds apart in the cache.
    if !settings().checks.look_inside_kernels() {
        words.extend(["-discard-value-names", "-disable-lifetime-markers"].map(Into::into));
    }
    words.extend(["-dependency-file", "-", "-MT", included::RULE_TARGET].map(Into::into));
    if !options.for_clang.iter().any(|option| option == "-Werror") {
        words.extend(LENIENT.split_whitespace().map(Into::into));
    }
    let number = |(major, minor)| major * 100 + minor * 10;
    words.push(format!("-D__OPENCL_VERSION__={}", number(profile().version)));
    let language = options.language_version();
    let (major, minor) = language.min((3, 0));
    words.push(
        options.cxx.map_or_else(|| format!("-cl-std=CL{major}.{minor}"), |name| format!("-cl-std={name}")),
    );
    if options.cxx.is_some() {
        words.extend(["-fno-use-cxa-atexit", "-fno-threadsafe-statics"].map(Into::into));
    }
    if language > (3, 0) {
        words.push(format!("-D__OPENCL_C_VERSION__={}", number(language)));
    }

    let mut names: Vec<&str> = features::extensions().map(|extension| extension.0).collect();
    names.extend(
        features::language_features()
            .filter(|name| major >= 2 || name.contains("_dot_product") || name.contains("_kernel_clock")),
    );
    // C++ for OpenCL has no blocks.
    names.retain(|&name| options.cxx.is_none() || name != "__opencl_c_device_enqueue");
    if major == 1 || !profile().offers("__opencl_c_generic_address_space") {
        words.push("-D__opencl_c_named_address_space_builtins=1".into());
    }
    if profile().offers("__opencl_c_images") {
        words.push("-D__IMAGE_SUPPORT__=1".into());
    }
    words.push(format!("-cl-ext=-all,+{}", names.join(",+")));
    words.extend(names.iter().map(|name| format!("-D{name}=1")));
    if options.math.fast {
        words.extend(["-D__FAST_RELAXED_MATH__=1", "-D__FINITE_MATH_ONLY__=1"].map(Into::into));
    }
    words.into_iter().chain(options.for_clang.iter().cloned()).map(OsString::from).collect()
}
