//! Maps an object file's code into memory.
//!
//! The code refers to little but its own functions and constants, so this needs no linker, no `dlopen`
//! and no file that may be executed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{
    Architecture, Bytes, Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SectionKind, SymbolKind, elf,
};
use rustc_hash::FxHashMap;
use weftcl_host::cpu::{library_function, native_abi};
use weftcl_host::os;
use weftcl_host::os::CodePages;
use weftcl_plan::Packer;

use super::frame::Frame;
use crate::native::NoCode;

pub type PhaseCode = native_abi!(fn(Frame));

/// x86-64's jump to the address that follows it.
const FAR_JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];

/// The stack that the driver's helpers may use when native code calls them.
const HELPER_STACK_BYTES: usize = 48 << 10;
/// Beyond its frame, a function may use this much for a return address, alignment and the red zone.
const FRAME_SLACK_BYTES: usize = 256;
/// What a worker can spare of its stack.
const MAX_STACK_BYTES: usize = os::STACK_SIZE - (1 << 20);

static LARGEST_STACK_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Whether this thread's stack is large enough for all native code that has been loaded.
#[inline]
pub fn stack_suits_native_code() -> bool {
    let bytes = LARGEST_STACK_BYTES.load(Relaxed);
    // The code starts some calls further down.
    bytes == 0 || os::has_stack_room(bytes + (16 << 10))
}

pub struct LoadedCode {
    pages: CodePages,
    /// The offset of each function that was asked for.
    entries: Vec<usize>,
    /// The most stack that a call of one of them needs.
    pub stack_bytes: usize,
}

impl LoadedCode {
    pub fn new(bytes: &[u8], names: impl Iterator<Item = String>) -> Result<LoadedCode, NoCode> {
        let file = ElfFile64::parse(bytes)?;
        let (image, entries) = link(&file, names).ok_or(NoCode::NeedsLinker)?;
        let stack_bytes = frame_bytes(&file).ok_or(NoCode::NoStackSizes)?.saturating_add(HELPER_STACK_BYTES);
        if stack_bytes > MAX_STACK_BYTES {
            return Err(NoCode::DeepStack(stack_bytes));
        }
        LARGEST_STACK_BYTES.fetch_max(stack_bytes, Relaxed);
        Ok(LoadedCode { pages: CodePages::new(&image)?, entries, stack_bytes })
    }

    /// The section of code, given its length and where the first phase is in it.
    pub fn text(&self, first_phase: usize, length: usize) -> Option<&[u8]> {
        self.pages.bytes().get(self.entries[0].checked_sub(first_phase)?..)?.get(..length)
    }

    #[inline]
    pub fn phase(&self, number: usize) -> PhaseCode {
        // SAFETY: the offset is that of a function that was emitted with this signature.
        unsafe { std::mem::transmute(self.pages.at(self.entries[number])) }
    }
}

/// The sum of all functions' frames, which bounds any chain of calls since there is no recursion. For each function,
/// LLVM lists an address of eight bytes and then the frame's size as a ULEB128.
fn frame_bytes(file: &ElfFile64<Endianness>) -> Option<usize> {
    let (mut records, mut frames) = (Bytes(file.section_by_name(".stack_sizes")?.data().ok()?), Vec::new());
    while records.skip(8).is_ok() {
        frames.push(records.read_uleb128().ok()? as usize + FRAME_SLACK_BYTES);
    }
    let functions = file.symbols().filter(|it| it.kind() == SymbolKind::Text && it.is_definition());
    (functions.count() == frames.len()).then(|| frames.iter().sum())
}

/// Lays out and relocates the code. Returns an image that may start on any page, and the named functions' offsets.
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
    let mut jumps = FxHashMap::default();
    for symbol in file.symbols().filter(|symbol| symbol.is_undefined()) {
        jumps.insert(symbol.index(), image.len() as u64);
        image.extend(FAR_JUMP.into_iter().chain(library_function(symbol.name().ok()?)?.to_le_bytes()));
    }
    let offset_of = |symbol: ElfSymbol64| match symbol.section_index() {
        Some(section) => Some(starts.get(&section)? + symbol.address()),
        None => jumps.get(&symbol.index()).copied(),
    };
    for section in sections() {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
            let target = offset_of(file.symbol_by_index(symbol).ok()?)? as i64 + relocation.addend();
            let place = starts[&section.index()] + offset;
            let word = image.get_mut(place as usize..)?.first_chunk_mut()?;
            let bits = relocated_bits(file.architecture(), relocation.flags(), place as i64, target)?;
            *word = (u32::from_le_bytes(*word) | bits).to_le_bytes();
        }
    }
    let entries =
        names.map(|name| Some(offset_of(file.symbol_by_name(&name)?)? as usize)).collect::<Option<_>>()?;
    Some((image, entries))
}

/// Returns the bits to OR into the word at `place` so that it refers to `target`.
fn relocated_bits(
    architecture: Architecture,
    flags: RelocationFlags,
    place: i64,
    target: i64,
) -> Option<u32> {
    use Architecture::{Aarch64, X86_64};
    let RelocationFlags::Elf { r_type } = flags else { return None };
    let signed = |number: i64, bits: u32| {
        (-1..=0).contains(&(number >> (bits - 1))).then_some(number as u32 & u32::MAX >> (32 - bits))
    };
    // Encodes the offset in a page, scaled by `bytes`. Pages count as 4 KiB here, whatever their real size.
    let within_page = |bytes: u32| Some(((target as u32 & 0xfff) / bytes) << 10);
    match (architecture, r_type) {
        (X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) | (Aarch64, elf::R_AARCH64_PREL32) => {
            signed(target - place, 32)
        }
        (Aarch64, elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26) => signed((target - place) / 4, 26),
        (Aarch64, elf::R_AARCH64_ADR_PREL_PG_HI21) => {
            signed((target >> 12) - (place >> 12), 21).map(|pages| (pages & 3) << 29 | pages >> 2 << 5)
        }
        (Aarch64, elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC) => within_page(1),
        (Aarch64, elf::R_AARCH64_LDST16_ABS_LO12_NC) => within_page(2),
        (Aarch64, elf::R_AARCH64_LDST32_ABS_LO12_NC) => within_page(4),
        (Aarch64, elf::R_AARCH64_LDST64_ABS_LO12_NC) => within_page(8),
        (Aarch64, elf::R_AARCH64_LDST128_ABS_LO12_NC) => within_page(16),
        _ => None,
    }
}
