//! Tells perf the names and lines of native code, in the jitdump format of Linux's `tools/perf`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, FileHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weftcl_host::config::{settings, warn};
use weftcl_host::os::{self, CodePages, PerProcess};
use weftcl_ir::{Module, SourceLine};
use weftcl_plan::Plan;

use super::Variants;
use super::run::LoadedCode;

const MAGIC: u32 = 0x4A69_5444;
const HEADER_BYTES: u32 = 40;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;

#[derive(Default)]
struct JitDump {
    /// With the mapping by which perf finds it.
    file: Option<(File, CodePages)>,
    count: u64,
    /// The path of each source file, by the fingerprint of a plan.
    sources: FxHashMap<String, Vec<PathBuf>>,
}

fn with_dump(work: impl FnOnce(&mut JitDump, &Path) -> io::Result<()>) {
    static DUMP: PerProcess<Mutex<JitDump>> = PerProcess::new(Mutex::default);
    let Some(folder) = &settings().jitdump else { return };
    let done = std::path::absolute(folder).and_then(|folder| {
        std::fs::create_dir_all(&folder)?;
        os::without_signals(|| work(&mut DUMP.get().lock(), &folder))
    });
    done.unwrap_or_else(|problem| {
        warn(format_args!("cannot write a jitdump in {}: {problem}", folder.display()))
    });
}

/// Saves each source that was only a string, so that perf can show it.
pub fn note_files(plan: &Plan, module: &Module) {
    with_dump(|dump, folder| {
        let path_of = |(name, text): (&String, &String)| match Path::new(name).canonicalize() {
            Err(_) if !text.is_empty() => {
                let path = folder.join(format!("source-{:.8}.cl", blake3::hash(text.as_bytes()).to_hex()));
                std::fs::write(&path, text).map(|()| path)
            }
            found => Ok(found.unwrap_or(name.into())),
        };
        let paths = module.files.iter().zip(&module.texts).map(path_of).collect::<io::Result<_>>()?;
        dump.sources.insert(format!("{:?}", plan.fingerprint()), paths);
        Ok(())
    });
}

pub fn announce(kernel: &Variants, code: &LoadedCode, object: &[u8]) {
    with_dump(|dump, folder| {
        let unreadable = || io::Error::other("the object file cannot be read");
        let file = ElfFile64::<Endianness>::parse(object).map_err(io::Error::other)?;
        let (section, phase) = file
            .section_by_name(".text")
            .zip(file.symbol_by_name(&weftcl_codegen::phase_name(0)))
            .ok_or_else(unreadable)?;
        let text = code.text(phase.address() as usize, section.size() as usize).ok_or_else(unreadable)?;
        let (start, process) = (text.as_ptr().addr() as u64, std::process::id());
        let sources = dump.sources.get(&format!("{:?}", kernel.fingerprint)).map_or(&[][..], Vec::as_slice);
        let (mut entries, mut count) = (Vec::new(), 0u64);
        for (offset, place) in line_table(&file).unwrap_or_default() {
            let Some(path) = sources.get(place.file as usize).filter(|_| place.line != 0) else { continue };
            let fields = [
                &(start + offset).to_ne_bytes()[..],
                &place.line.to_ne_bytes(),
                &[0; 4],
                path.as_os_str().as_encoded_bytes(),
                &[0],
            ];
            entries.extend(fields.concat());
            count += 1;
        }
        dump.count += 1;
        let name = format!("kernel {}\0", weftcl_exec::printable(&weftcl_host::demangled(&kernel.name)));
        let ids = [process, os::thread_id() as u32].map(u32::to_ne_bytes).concat();
        let numbers = [start, start, text.len() as u64, dump.count].map(u64::to_ne_bytes).concat();
        let mut records = Vec::new();
        if count > 0 {
            records = record(DEBUG_INFO, &[&start.to_ne_bytes(), &count.to_ne_bytes(), &entries]);
        }
        records.extend(record(CODE_LOAD, &[&ids, &numbers, name.as_bytes(), text]));
        let (output, _) = match &mut dump.file {
            Some(open) => open,
            none => none.insert(create(folder, file.elf_header().e_machine(file.endian()).0.into())?),
        };
        output.write_all(&records)
    });
}

fn create(folder: &Path, machine: u32) -> io::Result<(File, CodePages)> {
    let path = folder.join(format!("jit-{}.dump", std::process::id()));
    let mut file = File::options().read(true).write(true).create(true).truncate(true).open(path)?;
    file.write_all(&[MAGIC, 1, HEADER_BYTES, machine, 0, std::process::id()].map(u32::to_ne_bytes).concat())?;
    file.write_all(&[os::now(), 0].map(u64::to_ne_bytes).concat())?;
    CodePages::of_file(&file).map(|pages| (file, pages))
}

fn record(kind: u32, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&kind.to_ne_bytes()[..], &(16 + body.len() as u32).to_ne_bytes(), &os::now().to_ne_bytes(), &body]
        .concat()
}

/// The offsets at which the line changes. The kernel's functions start the section, so nothing needs relocating.
fn line_table(file: &ElfFile64<Endianness>) -> Option<Vec<(u64, SourceLine)>> {
    let table = gimli::DebugLine::new(file.section_by_name(".debug_line")?.data().ok()?, gimli::LittleEndian);
    let (mut rows, mut lines) =
        (table.program(gimli::DebugLineOffset(0), 8, None, None).ok()?.rows(), Vec::new());
    while let Some((_, row)) = rows.next_row().ok()? {
        let file = if let gimli::ColumnType::Column(number) = row.column() { number.get() as u32 } else { 0 };
        lines
            .push((row.address(), SourceLine { file, line: row.line().map_or(0, |line| line.get() as u32) }));
    }
    Some(lines)
}
