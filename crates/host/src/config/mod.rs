//! Every setting, in one table. They are read from the environment once, at first use.

mod capture;
mod checks;

use std::fmt::Arguments;
use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use once_cell::sync::Lazy;

pub use self::capture::CaptureRequest;
pub use self::checks::{Check, Checks, Ignored, names_kernel};
use crate::cpu::{self, Isa};

/// The bytes of each array that a chunk of a chain covers. Smaller chunks lose more to overhead than a nearer cache
/// gains.
const CHUNK_BYTES: u64 = 256 << 10;

pub const SYSTEM_SVM_HINT: &str = "a pointer from malloc needs WEFTCL_SYSTEM_SVM=on";

macro_rules! settings {
    ($(#[doc = $help:literal] $field:ident: $type:ty = $name:literal, $default:expr, $parse:expr;)*) => {
        pub struct Settings {
            $(#[doc = $help] pub $field: $type,)*
        }

        /// Each setting's variable, and the values it takes.
        pub const SETTINGS: &[(&str, &str)] = &[$(($name, $help.trim_ascii())),*];

        static CURRENT: Lazy<Settings> = Lazy::new(|| Settings {
            $($field: read($name, $help, $parse).unwrap_or($default),)*
        });
    };
}

settings! {
    /// the number of threads that compute, from 1 to 4096
    threads: Option<usize> = "WEFTCL_THREADS", None,
        |text| text.parse().ok().filter(|count| (1..=4096).contains(count)).map(Some);
    /// off, auto or always
    native: Native = "WEFTCL_NATIVE", Native::Auto,
        |text| choose(text, [("off", Native::Off), ("auto", Native::Auto), ("always", Native::Always)]);
    /// on or off
    trials: bool = "WEFTCL_TRIALS", true, |text| choose(text, [("on", true), ("off", false)]);
    /// sse2, sse4, avx2 or avx512 on x86-64, and neon or lse on AArch64
    isa: Option<Isa> = "WEFTCL_ISA", None,
        |text| cpu::LEVELS.iter().copied().find(|level| level.name().eq_ignore_ascii_case(text)).map(Some);
    /// cpu or gpu
    poses_as_gpu: bool = "WEFTCL_DEVICE_TYPE", false, |text| choose(text, [("cpu", false), ("gpu", true)]);
    /// the name of a built-in profile, or a file from clinfo --json
    profile: Option<String> = "WEFTCL_PROFILE", None, |text| Some(Some(text.into()));
    /// the number of root devices, from 1 to 64
    devices: usize = "WEFTCL_DEVICES", 1, |text| text.parse().ok().filter(|count| (1..=64).contains(count));
    /// on or off
    system_svm: bool = "WEFTCL_SYSTEM_SVM", false, |text| choose(text, [("on", true), ("off", false)]);
    /// on, off, or the bytes of a chunk
    chunk_bytes: Option<u64> = "WEFTCL_OVERLAP", Some(CHUNK_BYTES),
        |text| choose(text, [("on", Some(CHUNK_BYTES)), ("off", None)]).or_else(|| Some(Some(text.parse::<NonZeroU32>().ok()?.get().into())));
    /// names of optimiser passes, separated by commas
    disabled_passes: Vec<String> = "WEFTCL_DISABLE_PASSES", Vec::new(),
        |text| Some(text.split(',').map(|name| name.trim().to_owned()).collect());
    /// errors and perf, separated by commas
    log: Vec<Topic> = "WEFTCL_LOG", Vec::new(),
        |text| text.split(',').map(|word| choose(word, [("errors", Topic::Errors), ("perf", Topic::Perf)])).collect();
    /// a folder for compiled programs, or off
    cache: CacheFolder = "WEFTCL_CACHE", CacheFolder::Default,
        |text| Some(if text == "off" { CacheFolder::Off } else { CacheFolder::At(text.into()) });
    /// the size of the cache in MiB
    cache_bytes: u64 = "WEFTCL_CACHE_SIZE", 512 << 20, |text| text.parse::<u64>().ok()?.checked_mul(1 << 20);
    /// the name or path of clang
    clang: Option<PathBuf> = "WEFTCL_CLANG", None, |text| Some(Some(text.into()));
    /// the whole seconds that a compiler may run
    compile_time: Duration = "WEFTCL_COMPILE_SECONDS", Duration::from_secs(600),
        |text| text.parse::<u32>().ok().filter(|&seconds| seconds > 0).map(|seconds| Duration::from_secs(seconds.into()));
    /// names of checks or all, separated by commas, and with a minus those to leave out
    checks: Checks = "WEFTCL_CHECK", Checks::default(), Checks::parse;
    /// CHECK or CHECK:KERNEL, separated by commas
    ignored: Ignored = "WEFTCL_IGNORE", Ignored::default(), Ignored::parse;
    /// the MiB that each of races and uninit may take
    check_bytes: u64 = "WEFTCL_CHECK_SIZE", 2048 << 20, |text| text.parse::<u64>().ok()?.checked_mul(1 << 20);
    /// the seconds without progress after which a wait has stalled
    stall_time: Duration = "WEFTCL_STALL_SECONDS", Duration::from_secs(5),
        |text| Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|time| !time.is_zero());
    /// a file to which each finding of a check adds a line
    findings: Option<PathBuf> = "WEFTCL_FINDINGS", None, |text| Some(Some(text.into()));
    /// a folder in which each process keeps its findings, in place of printing them
    journal: Option<PathBuf> = "WEFTCL_JOURNAL", None, |text| Some(Some(text.into()));
    /// a file of accepted findings, or all
    baseline: Baseline = "WEFTCL_BASELINE", Baseline::Nothing,
        |text| Some(if text == "all" { Baseline::Everything } else { Baseline::File(text.into()) });
    /// a folder in which each process counts the lines and branches that its kernels run
    coverage: Option<PathBuf> = "WEFTCL_COVERAGE", None, |text| Some(Some(text.into()));
    /// a folder in which each process counts its launches and failed calls
    tally: Option<PathBuf> = "WEFTCL_TALLY", None, |text| Some(Some(text.into()));
    /// a whole number, which seeds the order of commands
    shuffle: Option<u64> = "WEFTCL_SHUFFLE", None, |text| text.parse().ok().map(Some);
    /// a file for a trace in Chrome's JSON format
    trace: Option<PathBuf> = "WEFTCL_TRACE", None, |text| Some(Some(text.into()));
    /// the socket of `weftcl debug`
    debugger: Option<PathBuf> = "WEFTCL_DEBUGGER", None, |text| Some(Some(text.into()));
    /// KERNEL or KERNEL:N, which counts its launches from 1
    capture: Option<CaptureRequest> = "WEFTCL_CAPTURE", None, |text| CaptureRequest::parse(text).map(Some);
    /// a file for the capture
    capture_file: Option<PathBuf> = "WEFTCL_CAPTURE_FILE", None, |text| Some(Some(text.into()));
    /// a folder in which each process keeps its profile by line
    lines: Option<PathBuf> = "WEFTCL_LINES", None, |text| Some(Some(text.into()));
    /// a folder for perf's description of native code
    jitdump: Option<PathBuf> = "WEFTCL_JITDUMP", None, |text| Some(Some(text.into()));
    /// 1.0.0, 0.9.8 or 0.9.4
    command_buffer_version: (u32, u32, u32) = "WEFTCL_COMMAND_BUFFER_ABI", (1, 0, 0),
        |text| choose(text, [("1.0.0", (1, 0, 0)), ("0.9.8", (0, 9, 8)), ("0.9.4", (0, 9, 4))]);
}

impl Settings {
    /// Whether the clock decides which commands run as chains. A size of chunks that the user chose overrules it.
    pub fn weighs_chains(&self) -> bool {
        self.trials && self.has_usual_chunks()
    }

    pub fn has_usual_chunks(&self) -> bool {
        self.chunk_bytes == Some(CHUNK_BYTES)
    }

    /// What follows the driver's version, so that an application's cache keeps the binaries for a tool apart.
    pub fn binary_variant(&self) -> &'static str {
        match self.capture {
            Some(_) => "+capture",
            None if self.describes_source() => "+debug",
            None => "",
        }
    }

    /// Whether programs are built as with `-g`.
    pub fn describes_source(&self) -> bool {
        self.debugger.is_some() || self.lines.is_some() || self.jitdump.is_some()
    }

    /// Whether the command-buffer functions lack their `properties`.
    pub fn old_command_buffers(&self) -> bool {
        self.command_buffer_version < (0, 9, 5)
    }
}

/// When kernels are compiled to native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Native {
    Off,
    /// In the background, once a kernel has run long enough.
    Auto,
    /// Before a kernel's first launch.
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Errors,
    Perf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CacheFolder {
    Default,
    At(PathBuf),
    Off,
}

/// The findings that are accepted, and so fail nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Baseline {
    Nothing,
    File(PathBuf),
    Everything,
}

#[inline]
pub fn settings() -> &'static Settings {
    &CURRENT
}

/// The best instruction set that the CPU has and the settings allow.
#[inline]
pub fn isa() -> Isa {
    static ISA: Lazy<Isa> =
        Lazy::new(|| settings().isa.map_or(Isa::detect(), |most| Isa::detect().min(most)));
    *ISA
}

pub fn logs(topic: Topic) -> bool {
    settings().log.contains(&topic)
}

/// Writes a line to standard error if `WEFTCL_LOG` names the topic.
pub fn log(topic: Topic, message: Arguments<'_>) {
    if logs(topic) {
        warn(message);
    }
}

/// Writes a line to standard error in one piece. A closed stream is ignored.
pub fn warn(message: Arguments<'_>) {
    crate::os::without_signals(|| _ = std::io::stderr().write_all(format!("weftcl: {message}\n").as_bytes()));
}

fn read<T>(name: &str, help: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
    let text = std::env::var_os(name).filter(|text| !text.is_empty())?;
    let value = text.to_str().and_then(|text| parse(text.trim()));
    if value.is_none() {
        warn(format_args!("ignoring {name}={}: it takes{help}", text.display()));
    }
    value
}

fn choose<T, const N: usize>(word: &str, choices: [(&str, T); N]) -> Option<T> {
    choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim())).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_setting() {
        let manual = include_str!("../../../../docs/settings.md");
        for (name, _) in super::SETTINGS {
            assert!(manual.contains(&format!("`{name}`")), "docs/settings.md lacks {name}");
        }
    }
}
