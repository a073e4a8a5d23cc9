//! Maps an object file's code into memory.
//!
//! The code refers to nothing but its own functions and constants, so this needs no linker, no `dlopen`
//! and no file that may be executed.

use std::ptr::NonNull;

use object::read::elf::ElfFile64;
use object::{
    Architecture, Endianness, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget,
    SectionIndex, SectionKind,
};
use rustc_hash::FxHashMap;

use super::frame::Frame;
use crate::device::allocation::Packer;

pub type RegionCode = unsafe extern "C" fn(Frame);

pub struct LoadedCode {
    start: NonNull<libc::c_void>,
    size: usize,
    /// The offset of each function that was asked for.
    entries: Vec<usize>,
}

// SAFETY: the mapping is read-only, and is unmapped only on drop.
unsafe impl Send for LoadedCode {}
// SAFETY: as above.
unsafe impl Sync for LoadedCode {}

impl LoadedCode {
    pub fn new(bytes: &[u8], names: impl Iterator<Item = String>) -> Result<LoadedCode, String> {
        let file = ElfFile64::<Endianness>::parse(bytes)
            .map_err(|error| format!("clang's output is not an object file: {error}"))?;
        let (image, entries) = link(&file, names).ok_or("clang's output needs a real linker")?;
        // SAFETY: a new private mapping, which is made executable only after it has been written.
        unsafe {
            let start = libc::mmap(
                std::ptr::null_mut(),
                image.len(),
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                -1,
                0,
            );
            let start = NonNull::new(start)
                .filter(|start| start.as_ptr() != libc::MAP_FAILED)
                .ok_or("there is no memory for the code")?;
            let code = LoadedCode { start, size: image.len(), entries };
            start.as_ptr().cast::<u8>().copy_from_nonoverlapping(image.as_ptr(), image.len());
            match libc::mprotect(start.as_ptr(), image.len(), libc::PROT_READ | libc::PROT_EXEC) {
                0 => Ok(code),
                _ => Err(format!("the system forbids new code: {}", std::io::Error::last_os_error())),
            }
        }
    }

    pub fn region(&self, number: usize) -> RegionCode {
        // SAFETY: the offset is that of a function that was emitted with this signature.
        unsafe { std::mem::transmute(self.start.as_ptr().byte_add(self.entries[number])) }
    }
}

impl Drop for LoadedCode {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and whoever runs the code borrows it.
        unsafe { libc::munmap(self.start.as_ptr(), self.size) };
    }
}

fn link(file: &ElfFile64<Endianness>, names: impl Iterator<Item = String>) -> Option<(Vec<u8>, Vec<usize>)> {
    let is_wanted = |kind| matches!(kind, SectionKind::Text | SectionKind::ReadOnlyData);
    let sections =
        || file.sections().filter(|section| is_wanted(section.kind()) && section.name() != Ok(".eh_frame"));
    let (mut packer, mut image) = (Packer::default(), Vec::new());
    let mut starts: FxHashMap<SectionIndex, u64> = FxHashMap::default();
    for section in sections() {
        let start = packer.place(section.size(), section.align());
        starts.insert(section.index(), start);
        image.resize(start as usize, 0);
        image.extend(section.data().ok()?);
    }
    let offset_of = |symbol: object::read::elf::ElfSymbol64| {
        Some(starts.get(&symbol.section_index()?)? + symbol.address())
    };
    for section in sections() {
        for (offset, relocation) in section.relocations() {
            let is_relative =
                matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative)
                    && relocation.size() == 32;
            let (RelocationTarget::Symbol(symbol), true) = (relocation.target(), is_relative) else {
                return None;
            };
            let (place, target) =
                (starts[&section.index()] + offset, offset_of(file.symbol_by_index(symbol).ok()?)?);
            let distance = i32::try_from(target as i64 + relocation.addend() - place as i64).ok()?;
            image.get_mut(place as usize..place as usize + 4)?.copy_from_slice(&distance.to_le_bytes());
        }
    }
    let entries =
        names.map(|name| Some(offset_of(file.symbol_by_name(&name)?)? as usize)).collect::<Option<_>>()?;
    (file.architecture() == Architecture::X86_64).then_some((image, entries))
}
