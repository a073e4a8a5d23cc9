//! Finds the memory that a running kernel may access, and reports out-of-bounds accesses and other faults.

use std::ops::Range;

use weftcl_builtins::{DeviceQueues, Image, Region, ServiceContext};
use weftcl_host::config::SYSTEM_SVM_HINT;
use weftcl_host::demangled;
use weftcl_ir::{AddressSpace, KernelRole, Op, SourceLine};
use weftcl_plan::{Bound, Plan};

use super::bindings::{Bindings, BoundObject};
use super::{Argument, Fault, PRINTF_BUFFER_SIZE, Reach};
use crate::output::{CitedLine, FaultKind, FaultSource};
use crate::{Frames, Invocation, LaunchOutput};

#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub launch: &'a Invocation<'a>,
    pub plan: &'a Plan,
    pub bindings: &'a Bindings,
    pub output: &'a LaunchOutput,
}

/// One work-item's access to memory.
#[derive(Clone, Copy)]
pub struct ItemAccess {
    pub address: u64,
    pub size: u64,
    pub is_write: bool,
    pub bound: Bound,
    /// The work-item's own private memory.
    pub frame: Region,
}

/// The work-item and source line of a fault. The id is in the grid's order of dimensions.
#[derive(Clone, Copy)]
pub struct FaultSite {
    pub work_item: [u64; 3],
    pub line: SourceLine,
}

impl Environment<'_> {
    /// The memory that an access is checked against.
    #[inline(always)]
    pub fn region_for(&self, attempt: &ItemAccess) -> Region {
        match attempt.bound {
            Bound::Object(object) => match self.bindings.objects[object].region {
                own if own.allows(attempt.address, attempt.size, attempt.is_write) => own,
                own => self.beyond(object, attempt.address).unwrap_or(own),
            },
            Bound::Slot(slot) => attempt.frame.part(slot.offset, slot.size),
            Bound::Unknown => self.find(attempt).map_or(Region::EMPTY, |(region, _)| region),
        }
    }

    pub fn reach_of(&self, object: usize) -> Reach {
        self.plan
            .words
            .get(object)
            .map_or(Reach::Object, |word| self.launch.arguments[word.parameter].reach())
    }

    /// Returns the region, if any, that an access outside its object may still reach.
    #[inline(never)]
    fn beyond(&self, object: usize, address: u64) -> Option<Region> {
        match self.reach_of(object) {
            Reach::Object => None,
            Reach::Parent(parent) => Some(parent),
            Reach::Allocations { .. } => self.allocation_at(address),
        }
    }

    fn allocation_at(&self, address: u64) -> Option<Region> {
        self.bindings.reached.borrow_mut().find(address, &**self.launch.directory?)
    }

    /// For an address of unknown origin: the memory that allows this access.
    fn find(&self, attempt: &ItemAccess) -> Option<(Region, AddressSpace)> {
        let program = self.launch.program;
        let allocation = std::iter::once_with(|| self.allocation_at(attempt.address)).flatten();
        let mut candidates = std::iter::once((attempt.frame, AddressSpace::Private))
            .chain(self.bindings.objects.iter().map(|&BoundObject { region, space, .. }| (region, space)))
            .chain(allocation.map(|region| (region, AddressSpace::Global)))
            .chain(program.module.globals.iter().map(|(id, global)| (program.variables[id], global.space)));
        candidates.find(|(region, _)| region.allows(attempt.address, attempt.size, attempt.is_write))
    }

    /// Reports an out-of-bounds access, and returns those of its bytes that are in bounds. These still move, because
    /// programs for GPUs load a whole vector at the end of a buffer, and then ignore its tail.
    #[cold]
    pub fn report_out_of_bounds(&self, attempt: &ItemAccess, fault_site: FaultSite) -> Range<usize> {
        let ItemAccess { address, size, is_write, bound, .. } = *attempt;
        let inside = |region: Region| {
            let offset = |end: u64| end.saturating_sub(address).min(size);
            offset(region.start())..offset(region.start() + region.valid_offsets(1, is_write))
        };
        // An access of unknown origin belongs to the memory that holds its first byte, or else its last.
        let parts = [(address, size), (address, 1), (address.wrapping_add(size - 1), 1)];
        let regions = parts.map(|(address, size)| self.region_for(&ItemAccess { address, size, ..*attempt }));
        let inside = regions.into_iter().map(inside).find(|bytes| !bytes.is_empty()).unwrap_or(0..0);
        let region = bound.object().map_or(regions[0], |object| self.bindings.objects[object].region);
        let (kind, verb, remedy) = match is_write {
            true => (FaultKind::Write, "writes", "were dropped"),
            false => (FaultKind::Read, "reads", "gave zero"),
        };
        self.report(kind, bound.object(), fault_site, || {
            let offset = address.wrapping_sub(region.start()) as i64;
            let note = if region.is_writable() || !is_write { "" } else { ", read-only" };
            let place = match bound {
                Bound::Object(object) => {
                    format!("at offset {offset} of {} ({} bytes{note})", self.name_of(object), region.size())
                }
                Bound::Slot(slot) => {
                    let known = self.plan.sites.as_ref().and_then(|sites| sites.variable_at(slot.offset)?.1);
                    format!("at offset {offset} of {} ({} bytes)", variable_name(self, known), slot.size)
                }
                Bound::Unknown => self.describe_address(address),
            };
            let is_foreign = region == Region::EMPTY
                && bound.object().is_some_and(|it| matches!(self.reach_of(it), Reach::Allocations { .. }));
            let hint = if is_foreign { format!("; {SYSTEM_SVM_HINT}") } else { String::new() };
            format!("{verb} {size} bytes {place}; the bytes not allowed {remedy}{hint}")
        });
        inside.start as usize..inside.end as usize
    }

    /// An address just behind an allocation most likely came from that.
    fn describe_address(&self, address: u64) -> String {
        const NEAR: u64 = 4096;
        let below = self.launch.directory.and_then(|directory| directory.below(address));
        let near = below.filter(|region| address - region.start() < region.size() + NEAR).map(|region| {
            format!(", at offset {} of an allocation of {} bytes", address - region.start(), region.size())
        });
        format!("at {address:#x}, outside the memory that it may use{}", near.unwrap_or_default())
    }

    #[cold]
    pub fn refuse_element(&self, index: u32, length: u64, is_write: bool, fault_site: FaultSite) {
        let (kind, verb) = if is_write { (FaultKind::Write, "writes") } else { (FaultKind::Read, "reads") };
        // An index beyond 32 bits has been saturated.
        let element = Some(index as i32).filter(|&index| index < i32::MAX);
        let element = element.map_or_else(|| "far outside".to_owned(), |index| format!("element {index} of"));
        self.report(kind, None, fault_site, || format!("{verb} {element} an array of {length}"));
    }

    /// `describe` says what the work-item did.
    pub fn report(
        &self,
        kind: FaultKind,
        object: Option<usize>,
        fault_site: FaultSite,
        describe: impl FnOnce() -> String,
    ) {
        self.note(kind, object, [fault_site.line; 2], fault_site.work_item, || {
            let place = self.place_of(fault_site.line).map(|place| format!(" ({place})")).unwrap_or_default();
            let quote = self.text_of(fault_site.line).map(|text| format!("\n  | {text}")).unwrap_or_default();
            (place, format!("{} {}{quote}", self.id_of(fault_site), describe()))
        });
    }

    /// For a fault whose description names its work-items and lines itself.
    pub fn report_between(
        &self,
        kind: FaultKind,
        object: Option<usize>,
        lines: [SourceLine; 2],
        work_item: [u64; 3],
        describe: impl FnOnce() -> String,
    ) {
        self.note(kind, object, [lines[0].min(lines[1]), lines[0].max(lines[1])], work_item, || {
            (String::new(), describe())
        });
    }

    fn note(
        &self,
        kind: FaultKind,
        object: Option<usize>,
        lines: [SourceLine; 2],
        work_item: [u64; 3],
        describe: impl FnOnce() -> (String, String),
    ) {
        let source = FaultSource {
            kind,
            kernel: (self.launch.program.fingerprint(), self.launch.kernel),
            lines,
            object,
        };
        let mut reported = self.bindings.reported.borrow_mut();
        if reported.contains(&source) {
            return;
        }
        reported.push(source);
        self.output.note_fault(source, || {
            let ((place, what), kernel) = (describe(), self.launch.info().name.clone());
            let mut cited: Vec<_> = lines.into_iter().filter_map(|line| self.cited(line)).collect();
            cited.dedup();
            let object = object.filter(|&object| object < self.bindings.objects.len());
            Fault {
                source,
                place: format!("kernel {}{place}", printable(&demangled(&kernel))),
                kernel,
                what,
                work_item,
                lines: cited,
                line_before: (kind == FaultKind::Barrier).then(|| self.code_before(lines[0])).flatten(),
                object: object.map(|object| self.name_of(object)).unwrap_or_default(),
            }
        });
    }

    fn code_before(&self, place: SourceLine) -> Option<String> {
        let insts = self.launch.program.module.functions.values().flat_map(|function| function.all_insts());
        let lines = insts.filter(|inst| !matches!(inst.op, Op::Probe(_))).map(|inst| inst.line);
        self.text_of(lines.filter(|it| it.file == place.file && it.line < place.line).max()?)
    }

    fn cited(&self, place: SourceLine) -> Option<CitedLine> {
        let file = self.launch.program.module.files.get(place.file as usize).filter(|_| place.line > 0)?;
        Some(CitedLine { file: printable(file), line: place.line, text: self.text_of(place) })
    }

    pub fn id_of(&self, fault_site: FaultSite) -> String {
        let id = self.launch.grid.turn(fault_site.work_item);
        format!("work-item {:?}", &id[..self.launch.range.dimensions as usize])
    }

    /// " at FILE:LINE", and then the line's text, as far as they are known.
    pub fn cite(&self, line: SourceLine) -> String {
        let place = self.place_of(line).map(|place| format!(" at {place}"));
        place.into_iter().chain(self.text_of(line).map(|text| format!("\n    | {text}"))).collect()
    }

    fn place_of(&self, line: SourceLine) -> Option<String> {
        self.cited(line).map(|cited| format!("{}:{}", cited.file, cited.line))
    }

    fn text_of(&self, SourceLine { file, line }: SourceLine) -> Option<String> {
        let text = self.launch.program.module.texts.get(file as usize)?;
        let text = text.lines().nth((line as usize).checked_sub(1)?)?.trim();
        (!text.is_empty()).then(|| printable(text))
    }

    pub fn name_of(&self, object: usize) -> String {
        let kernel = self.launch;
        match self.plan.words.get(object) {
            Some(word) => {
                let name = &kernel.info().parameters[word.parameter].name;
                format!("argument {} {}", word.parameter, printable(name)).trim_end().to_owned()
            }
            None => {
                let id = self.plan.variables[object - self.plan.words.len()].id;
                // Clang puts the function's name in front of that of a local variable.
                let name = &kernel.program.module.globals[id].name;
                let own = name.strip_prefix(&kernel.info().name).and_then(|rest| rest.strip_prefix('.'));
                format!("variable {}", printable(own.unwrap_or(name)))
            }
        }
    }
}

pub fn variable_name(environment: &Environment, name: Option<u64>) -> String {
    let names = &environment.launch.program.module.names;
    // Clang's own variables for a parameter and a result.
    match name.and_then(|name| names.get(name as usize)).map(|name| name.trim_end_matches(".addr")) {
        None | Some("") => "a private variable".into(),
        Some("retval") => "a function's result".into(),
        Some(name) => format!("private variable {}", printable(name)),
    }
}

/// Removes control characters and truncates, so that a program's text can neither control nor flood a terminal.
pub fn printable(text: &str) -> String {
    text.chars().take(400).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

/// The environment as a service sees it.
pub struct ServiceCaller<'a> {
    pub environment: &'a Environment<'a>,
    pub frames: Frames,
    /// Returns the fault site of a lane of the call.
    pub fault_site: &'a dyn Fn(usize) -> FaultSite,
}

impl ServiceContext for ServiceCaller<'_> {
    fn image(&self, index: u64) -> Option<&Image> {
        // A block has captured the index among the host's arguments, which follow its own.
        let (launch, info) = (self.environment.launch, self.environment.launch.info());
        let first = if info.role == KernelRole::Block { info.parameters.len() } else { 0 };
        let Argument::Image(image) = launch.arguments.get(first..)?.get(index as usize)? else {
            return None;
        };
        Some(image)
    }

    fn region_at(&self, address: u64) -> Option<(Region, AddressSpace)> {
        let frame = self.frames.around(address);
        self.environment.find(&ItemAccess { address, size: 1, is_write: false, bound: Bound::Unknown, frame })
    }

    fn print(&self, lane: usize, text: &[u8]) -> bool {
        let is_kept = self.environment.output.print(text);
        if !is_kept {
            self.environment.report(FaultKind::LostOutput, None, (self.fault_site)(lane), || {
                format!(
                    "prints past the {} MiB that one launch may; that output is lost",
                    PRINTF_BUFFER_SIZE >> 20
                )
            });
        }
        is_kept
    }

    fn report_out_of_bounds_pixel(&self, index: u64, lane: usize, is_write: bool) {
        let (kind, verb) = if is_write { (FaultKind::Write, "writes") } else { (FaultKind::Read, "reads") };
        self.environment.report(kind, Some(index as usize), (self.fault_site)(lane), || {
            format!("{verb} outside the image in argument {index}")
        });
    }

    fn abort(&self, lane: usize, describe: &dyn Fn() -> String) {
        self.environment.report(FaultKind::Abort, None, (self.fault_site)(lane), || printable(&describe()));
    }

    fn device_queues(&self) -> Option<&dyn DeviceQueues> {
        self.environment.output.device_queues()
    }
}
