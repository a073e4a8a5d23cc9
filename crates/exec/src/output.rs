//! What one submission of a launch leaves behind, besides the memory it wrote.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_builtins::DeviceQueues;
use weftcl_host::config::{Check, settings};
use weftcl_ir::SourceLine;

use super::Footprint;

/// The bytes that one launch may print.
pub const PRINTF_BUFFER_SIZE: usize = 16 << 20;
/// The most faults of one kind that a submission keeps, so that no kind can hide another.
const MAX_FAULTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FaultKind {
    Write,
    Read,
    Barrier,
    Misaligned,
    /// An access that a buffer's flags rule out.
    Forbidden,
    /// An index outside an array that is part of a private variable.
    Subscript,
    Division,
    Race,
    Unwritten,
    Unportable,
    /// A NaN or an infinity that was made from finite operands.
    NotFinite,
    Overflow,
    /// The launch fails, as after an assertion.
    Abort,
    /// Output of `printf` found no room.
    LostOutput,
    /// The race check has given up on the launch.
    Unchecked,
}

impl FaultKind {
    /// Fingerprints depend on these names.
    pub fn name(self) -> &'static str {
        match self {
            FaultKind::Write => "write",
            FaultKind::Read => "read",
            FaultKind::Barrier => "barrier",
            FaultKind::Misaligned => "misaligned",
            FaultKind::Forbidden => "forbidden",
            FaultKind::Subscript => "subscript",
            FaultKind::Division => "division",
            FaultKind::Race => "race",
            FaultKind::Unwritten => "unwritten",
            FaultKind::Unportable => "unportable",
            FaultKind::NotFinite => "not-finite",
            FaultKind::Overflow => "overflow",
            FaultKind::Abort => "abort",
            FaultKind::LostOutput => "lost-output",
            FaultKind::Unchecked => "unchecked",
        }
    }
}

/// A line of a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CitedLine {
    pub file: String,
    pub line: u32,
    pub text: Option<String>,
}

/// Something that went wrong in a kernel. The launch went on: an out-of-bounds read gave zero, a write was dropped.
#[derive(Clone, Debug)]
pub struct Fault {
    pub source: FaultSource,
    pub kernel: String,
    /// The kernel, and its line if that is known.
    pub place: String,
    pub what: String,
    /// One line, or the two of a race, as far as they are known.
    pub lines: Vec<CitedLine>,
    /// For a barrier, the text of the last line of code above it, since all barriers look alike.
    pub line_before: Option<String>,
    /// The name of the argument or variable that it is about, if any.
    pub object: String,
    /// The global id, in the grid's order of dimensions, of the work-item that came upon it.
    pub work_item: [u64; 3],
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.place, self.what)
    }
}

impl Fault {
    /// The check that reports it, unless that is off or silenced.
    pub fn finding(&self) -> Option<Check> {
        let is_mistake = !matches!(self.source.kind, FaultKind::LostOutput | FaultKind::Unchecked);
        self.check().filter(|&check| is_mistake && settings().checks.has(check) && !self.is_ignored())
    }

    pub fn is_ignored(&self) -> bool {
        self.check().is_some_and(|check| settings().ignored.covers(check, &self.kernel))
    }

    fn check(&self) -> Option<Check> {
        match self.source.kind {
            FaultKind::Abort | FaultKind::LostOutput => None,
            FaultKind::Race | FaultKind::Unchecked => Some(Check::Races),
            FaultKind::Unwritten => Some(Check::Uninit),
            FaultKind::Unportable => Some(Check::Portability),
            FaultKind::NotFinite | FaultKind::Overflow => Some(Check::Numbers),
            _ => Some(Check::Memory),
        }
    }
}

/// The key by which faults are deduplicated, whichever work-items have them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FaultSource {
    pub kind: FaultKind,
    /// The program's fingerprint, and the kernel's index in it.
    pub(super) kernel: (u64, usize),
    /// In rising order. Only a race has two that differ.
    pub(super) lines: [SourceLine; 2],
    pub(super) object: Option<usize>,
}

/// Shared by the threads that run one submission. It allocates only when there is something to keep.
#[derive(Debug, Default)]
pub struct LaunchOutput {
    printed: Mutex<Vec<u8>>,
    faults: Mutex<Vec<Fault>>,
    footprint: Option<Box<Footprint>>,
    device_queues: Option<Arc<dyn DeviceQueues>>,
}

impl LaunchOutput {
    /// Keeps the launch in the interpreter, which fills in the footprint, checks barriers and runs probes.
    pub fn watched(footprint: Footprint) -> LaunchOutput {
        LaunchOutput { footprint: Some(Box::new(footprint)), ..LaunchOutput::default() }
    }

    #[inline]
    pub fn footprint(&self) -> Option<&Footprint> {
        self.footprint.as_deref()
    }

    pub fn device_queues(&self) -> Option<&dyn DeviceQueues> {
        self.device_queues.as_deref()
    }

    pub fn set_device_queues(&mut self, queues: Arc<dyn DeviceQueues>) {
        self.device_queues = Some(queues);
    }

    /// Keeps the text of one `printf` in one piece, if there is room for it.
    pub fn print(&self, text: &[u8]) -> bool {
        let mut printed = self.printed.lock();
        let fits =
            printed.len() + text.len() <= PRINTF_BUFFER_SIZE && printed.try_reserve(text.len()).is_ok();
        if fits {
            printed.extend_from_slice(text);
        }
        fits
    }

    pub(super) fn note_fault(&self, source: FaultSource, describe: impl FnOnce() -> Fault) {
        let mut faults = self.faults.lock();
        let alike = faults.iter().filter(|known| known.source.kind == source.kind).count();
        if alike < MAX_FAULTS && faults.iter().all(|known| known.source != source) {
            let mut fault = describe();
            if alike + 1 == MAX_FAULTS {
                let end = fault.what.find('\n').unwrap_or(fault.what.len());
                fault.what.insert_str(end, "; further faults of this kind are not listed");
            }
            faults.push(fault);
        }
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.lock().is_empty()
    }

    pub fn fault(&self, source: FaultSource) -> Option<Fault> {
        self.faults.lock().iter().find(|fault| fault.source == source).cloned()
    }

    /// Takes what has been printed, while the launch still runs.
    pub fn drain_printed(&self) -> Vec<u8> {
        std::mem::take(&mut self.printed.lock())
    }

    #[inline]
    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(self.printed.get_mut())
    }

    #[inline]
    pub fn take_faults(&mut self) -> Vec<Fault> {
        std::mem::take(self.faults.get_mut())
    }
}
