//! Compiles OpenCL C, or finds the result in the cache.

use std::time::SystemTime;

use weftcl_host::config::{Topic, log, settings};
use weftcl_host::toolchain;
use weftcl_host::toolchain::cache::{Key, user_cache};
use weftcl_host::toolchain::{Failure, Output};

use super::clang::ClangJob;
use super::included::Watched;
use super::wire::{Reader, WireWriter};
use super::{Header, Options, attempts, llvm, translate};

/// Gives a SPIR-V module and the build log.
pub fn compile(source: &[u8], given: &[Header<'_>], options: &Options) -> Result<Output, Failure> {
    let mut job = ClangJob::new(source, options)?;
    let key = key(&job, given);
    if let Some(output) = user_cache().and_then(|cache| read_entry(&cache.get(key)?)) {
        log(Topic::Perf, format_args!("found a source of {} bytes in the cache", source.len()));
        return Ok(output);
    }
    let clang = job.clang.path.display();
    log(Topic::Perf, format_args!("compiling a source of {} bytes with {clang}", source.len()));
    let start = SystemTime::now();
    job.add_headers(given)?;
    let compiled = attempts::compile(&job)?;
    if let Some((cache, read)) = user_cache().zip(compiled.read)
        && let Some(watched) = Watched::unchanged_since(start, &read, &job.folders)
    {
        cache.put(key, &write_entry(&compiled.output, &watched));
    }
    Ok(compiled.output)
}

/// What clang makes of a source at the first attempt.
pub fn llvm_text(source: &[u8], options: &Options) -> Result<Vec<u8>, Failure> {
    Ok(ClangJob::new(source, options)?.run(&Default::default())?.text)
}

/// Turns the text of LLVM's IR into a SPIR-V module.
pub fn translate_llvm(text: &[u8]) -> Result<Vec<u8>, llvm::Error> {
    translate::translate(&llvm::read(text)?, &Default::default())
}

/// The driver is the second half of the compiler, so it is part of the key too.
fn key(job: &ClangJob<'_>, given: &[Header<'_>]) -> Key {
    let flags = settings().capture.as_ref().map(|_| format!("portable {:?}", job.options.portable_flags));
    let tools = [job.clang.fingerprint.as_bytes(), toolchain::driver_fingerprint().as_bytes()];
    let counts = [job.arguments.len(), given.len()].map(usize::to_le_bytes);
    let arguments = job.arguments.iter().map(|word| word.as_encoded_bytes());
    let headers = given.iter().flat_map(|header| [header.name, header.source]);
    // These change the module, and none of clang's arguments.
    let modes = [settings().checks.numbers, settings().coverage.is_some()].map(u8::from);
    let texts = [b"source", &modes[..], counts.as_flattened(), job.source, &job.options.directives];
    Key::new(
        texts
            .into_iter()
            .chain(tools)
            .chain(flags.as_deref().map(str::as_bytes))
            .chain(arguments)
            .chain(headers),
    )
}

fn write_entry(output: &Output, watched: &Watched) -> Vec<u8> {
    let mut entry = WireWriter::default();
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
