//! Build options. Only those listed here reach clang, so none can load a plugin or write a file.

use std::path::PathBuf;

use weftcl_profile::profile;
use weftcl_spirv::MathOptions;

use crate::error::{InvalidInput, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildStage {
    Build,
    Compile,
    Link,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The major and minor version of `-cl-std`.
    pub language: Option<(u32, u32)>,
    /// Clang's name for the version of C++ for OpenCL. `language` is then the OpenCL C that it builds on.
    pub cxx: Option<&'static str>,
    /// Flags that clang takes as they are.
    pub for_clang: Vec<String>,
    /// A `#define` or `#undef` line for each `-D` or `-U`.
    pub directives: Vec<u8>,
    pub include_folders: Vec<PathBuf>,
    pub math: MathOptions,
    pub uniform_groups: bool,
    pub argument_info: bool,
    pub create_library: bool,
    pub debug_info: bool,
    /// The standard flags, as they were given.
    pub portable_flags: Vec<String>,
}

/// A bit of `CL_DEVICE_SINGLE_FP_CONFIG`.
const CORRECTLY_ROUNDED_DIVIDE_SQRT: u64 = 1 << 7;

/// These change the macros or the diagnostics.
const FOR_CLANG: &[&str] = &["-cl-single-precision-constant", "-cl-finite-math-only", "-w", "-Werror"];

/// These permit something, or ask for what the driver does anyway.
const MATH_PERMISSIONS: &[&str] = &[
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "-cl-no-signed-zeroes",
    "-cl-no-subgroup-ifp",
    "-cl-unsafe-math-optimizations",
];
const OTHER_HINTS: &[&str] =
    &["-cl-mad-enable", "-cl-opt-disable", "-cl-strict-aliasing", "-O0", "-O1", "-O2", "-O3"];

impl Options {
    pub fn parse(text: &[u8], stage: BuildStage) -> Result<Options, InvalidInput> {
        let mut words =
            split(text).ok_or_else(|| invalid!("the options have an unclosed quote"))?.into_iter().peekable();
        let mut options = Options::default();
        let mut enables_link_options = false;
        while let Some(word) = words.next() {
            let name = String::from_utf8_lossy(&word).into_owned();
            options.math.assumes_finite |= name == "-cl-finite-math-only";
            if name.starts_with("-cl-")
                && !profile().behaviour.ignored_options.iter().any(|start| name.starts_with(start))
            {
                options.portable_flags.push(name.clone());
            }
            match name.as_str() {
                "-cl-fast-relaxed-math" => options.math.fast = true,
                "-cl-denorms-are-zero" => options.math.flushes_denormals = true,
                "-cl-fp32-correctly-rounded-divide-sqrt" => {
                    if profile().answers.number("CL_DEVICE_SINGLE_FP_CONFIG") & CORRECTLY_ROUNDED_DIVIDE_SQRT
                        == 0
                    {
                        return Err(invalid!("{} cannot round as {name} asks", profile()));
                    }
                    options.math.rounds_division = true;
                }
                _ if profile().behaviour.ignored_options.iter().any(|start| name.starts_with(start)) => {
                    // A few of them have their value in the next word.
                    words.next_if(|value| !value.starts_with(b"-"));
                }
                "-g" => options.debug_info = true,
                "-cl-kernel-arg-info" => options.argument_info = true,
                "-create-library" if stage == BuildStage::Link => options.create_library = true,
                "-enable-link-options" if stage == BuildStage::Link => enables_link_options = true,
                _ if stage != BuildStage::Link && is_for_clang(&name) => options.for_clang.push(name),
                _ if MATH_PERMISSIONS.contains(&&*name) || OTHER_HINTS.contains(&&*name) => {}
                _ if stage == BuildStage::Link => return Err(invalid!("{name} is not a linker option")),
                "-cl-uniform-work-group-size" => options.uniform_groups = true,
                _ if name.to_ascii_uppercase().starts_with("-CL-STD=CLC++") => {
                    if !profile().offers("cl_ext_cxx_for_opencl") {
                        return Err(invalid!("{name} names a language that {} lacks", profile()));
                    }
                    (options.cxx, options.language) = match &name["-cl-std=CLC++".len()..] {
                        "" | "1.0" => (Some("CLC++1.0"), Some((2, 0))),
                        "2021" => (Some("CLC++2021"), Some((3, 0))),
                        _ => return Err(invalid!("{name} names no known language")),
                    };
                }
                _ if name.starts_with("-cl-std=") => {
                    let version = language(&name["-cl-std=".len()..])
                        .ok_or_else(|| invalid!("{name} names no known language"))?;
                    if profile().is_stand_in() && !profile().has_language(version) {
                        return Err(invalid!("{name} names a language that {} lacks", profile()));
                    }
                    (options.cxx, options.language) = (None, Some(version));
                }
                _ if ["-D", "-U", "-I"].iter().any(|flag| name.starts_with(flag)) => {
                    let value = if word.len() > 2 { Some(word[2..].to_vec()) } else { words.next() };
                    let value = value.filter(|value| !value.is_empty());
                    let value = value.ok_or_else(|| invalid!("{name} needs a value"))?;
                    if name.starts_with("-I") {
                        options.include_folders.push(weftcl_host::os::path_from_bytes(&value));
                    } else {
                        options.directives.extend(directive(name.starts_with("-D"), &value));
                    }
                }
                _ => return Err(invalid!("{name} is not a known option")),
            }
        }
        if enables_link_options && !options.create_library {
            return Err(invalid!("-enable-link-options needs -create-library"));
        }
        Ok(options)
    }

    /// Without `-cl-std`, the specification asks for the highest 1.x.
    pub fn language_version(&self) -> (u32, u32) {
        self.language.unwrap_or_else(|| profile().language_version().min((1, 2)))
    }
}

/// As on clang's command line, a macro ends at a line break.
fn directive(defines: bool, value: &[u8]) -> Vec<u8> {
    let value = value.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let mut parts = value.splitn(2, |&byte| byte == b'=');
    let (name, body) = (parts.next().unwrap_or_default(), parts.next().unwrap_or(b"1"));
    // The comment keeps a final backslash from joining the next line.
    if defines {
        [b"#define ", name, b" ", body, b" /**/\n"].concat()
    } else {
        [b"#undef ", value, b" /**/\n"].concat()
    }
}

fn is_for_clang(name: &str) -> bool {
    let is_warning = |rest: &str| {
        !rest.is_empty() && rest.bytes().all(|c| c.is_ascii_alphanumeric() || b"-=".contains(&c))
    };
    FOR_CLANG.contains(&name) || name.strip_prefix("-W").is_some_and(is_warning)
}

fn language(name: &str) -> Option<(u32, u32)> {
    let mut known = super::features::LANGUAGES.into_iter();
    known.find(|(major, minor)| name.eq_ignore_ascii_case(&format!("CL{major}.{minor}")))
}

/// Splits at white space. Double quotes group, and so do single quotes at the start of a word or value,
/// unless they hold a character constant. A backslash escapes only a double quote or a space.
fn split(mut text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    while let [byte, rest @ ..] = text {
        text = rest;
        match (*byte, quote) {
            (b'\\', None | Some(b'"')) if matches!(rest, [b'"' | b' ', ..]) => {
                word.get_or_insert_default().push(rest[0]);
                text = &rest[1..];
            }
            (byte, Some(open)) if byte == open => quote = None,
            (b'\'', None) if matches!(rest, [_, b'\'', ..] | [b'\\', _, b'\'', ..]) => {
                let length = if rest[0] == b'\\' && rest.get(2) == Some(&b'\'') { 3 } else { 2 };
                word.get_or_insert_default().extend(b"'".iter().chain(&rest[..length]));
                text = &rest[length..];
            }
            (b'\'', None) if word.as_ref().is_none_or(|word| word.len() == 2 || word.ends_with(b"=")) => {
                quote = Some(b'\'')
            }
            (b'"', None) => {
                word.get_or_insert_default();
                quote = Some(b'"');
            }
            (byte, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            (byte, _) => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Options, InvalidInput> {
        Options::parse(text.as_bytes(), BuildStage::Build)
    }

    #[test]
    fn quoting_is_read_as_programs_write_it() {
        let options =
            parse(r#"-I"a b" -I 'c d' -D X=F(0,0)F(0,1) -D M(x)=#x -DS=\"s\" -DC='c' -DN='\n' -DT="a b""#)
                .unwrap();
        assert_eq!(options.include_folders, [PathBuf::from("a b"), PathBuf::from("c d")]);
        let macros = ["X F(0,0)F(0,1)", "M(x) #x", "S \"s\"", "C 'c'", r"N '\n'", "T a b"];
        assert_eq!(options.directives, macros.map(|it| format!("#define {it} /**/\n")).concat().as_bytes());
    }

    #[test]
    fn nothing_else_reaches_clang() {
        for text in [
            "-load x.so",
            "-o file",
            "@file",
            "-Wl,x",
            "-Xclang",
            "-D",
            "-cl-std=CL9",
            "-I\"a",
            "-create-library",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
        assert!(parse("-D @file").unwrap().for_clang.is_empty());
    }
}
