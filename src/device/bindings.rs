//! A launch's arguments and memory, resolved for one thread.

use std::cell::RefCell;

use super::allocation::{ALIGNMENT, Allocation, Packer};
use super::builtins::Surroundings;
use super::footprint::Sheet;
use super::plan::Plan;
use super::{Argument, Launch, OutOfResources, Outcome, Region};
use crate::ir::{AddressSpace, ParameterKind, SourceLine};

/// Kept between launches, so that binding allocates nothing.
#[derive(Default)]
pub struct Bindings {
    /// The values that the kernel's function takes, then the addresses of its variables.
    pub words: Vec<u64>,
    /// For each word that is an address, the memory that may be reached from it.
    pub objects: Vec<Object>,
    /// Blank unless the launch is watched.
    pub sheet: RefCell<Sheet>,
    local_memory: Option<Allocation>,
}

#[derive(Clone, Copy, Debug)]
pub struct Object {
    pub region: Region,
    pub space: AddressSpace,
}

/// Lays out a work-group's local memory: the kernel's variables, then its arguments.
pub fn local_memory_needed(plan: &Plan, arguments: &[Argument]) -> Packer {
    let mut packer = plan.local_memory;
    for argument in arguments {
        if let Argument::Local(size) = argument {
            packer.place(*size as u64, ALIGNMENT);
        }
    }
    packer
}

impl Bindings {
    pub fn bind(&mut self, launch: &Launch, plan: &Plan) -> Result<(), OutOfResources> {
        let local = if plan.traits.uses_local_memory {
            self.reserve_local_memory(launch, plan)?
        } else {
            Region::EMPTY
        };
        let mut packer = plan.local_memory;
        self.words.clear();
        self.objects.clear();
        for (index, (parameter, argument)) in
            launch.kernel().info().parameters.iter().zip(launch.arguments()).enumerate()
        {
            match (&parameter.kind, argument) {
                (&ParameterKind::Value { element, count, .. }, Argument::Bytes(bytes)) => {
                    let mut elements = bytes.chunks_exact(element.bytes() as usize);
                    for _ in 0..count {
                        let bytes = elements.next().unwrap_or_default().iter().rev();
                        self.push_value(
                            bytes.fold(0, |word, &byte| word << 8 | u64::from(byte)) & element.all_ones(),
                        );
                    }
                }
                (ParameterKind::Struct { .. }, Argument::Bytes(bytes)) => {
                    // SAFETY: the launch owns the bytes, and the region does not allow writing.
                    let region = unsafe { Region::new(bytes.as_ptr().cast_mut(), bytes.len(), false) };
                    self.push_object(region.start(), region, AddressSpace::Private);
                }
                (&ParameterKind::Pointer(space), &Argument::Pointer { address, region }) => {
                    self.push_object(address, region, space);
                }
                (ParameterKind::Pointer(_), &Argument::Local(size)) => {
                    let region = local.part(packer.place(size as u64, ALIGNMENT), size as u64);
                    self.push_object(region.start(), region, AddressSpace::Local);
                }
                (ParameterKind::Image { .. }, _) => self.push_value(index as u64),
                (ParameterKind::Sampler, Argument::Sampler(sampler)) => self.push_value(sampler.0.into()),
                _ => break,
            }
        }
        if self.words.len() != plan.pointer_parameters.len() {
            return Err(OutOfResources(format!(
                "the arguments of kernel {} do not fit it",
                launch.kernel().info().name
            )));
        }
        let program = &launch.kernel().program;
        for &(id, local_offset) in &plan.variables {
            let global = &program.module.globals[id];
            let region = local_offset.map_or(program.variables[id], |offset| local.part(offset, global.size));
            self.push_object(region.start(), region, global.space);
        }
        Ok(())
    }

    fn reserve_local_memory(&mut self, launch: &Launch, plan: &Plan) -> Result<Region, OutOfResources> {
        let needed = local_memory_needed(plan, launch.arguments());
        let memory = match self.local_memory.take().filter(|memory| memory.size() >= needed.size) {
            Some(memory) => memory,
            None => Allocation::new(needed.size, needed.align, "local memory")?,
        };
        // SAFETY: the memory is replaced only by the next `bind`, which also replaces the regions.
        Ok(unsafe { self.local_memory.insert(memory).region() })
    }

    fn push_value(&mut self, word: u64) {
        self.push_object(word, Region::EMPTY, AddressSpace::Private);
    }

    fn push_object(&mut self, address: u64, region: Region, space: AddressSpace) {
        self.words.push(address);
        self.objects.push(Object { region, space });
    }
}

/// Everything outside itself that a running kernel can reach.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub launch: &'a Launch,
    pub plan: &'a Plan,
    pub bindings: &'a Bindings,
    pub outcome: &'a Outcome,
}

/// An access that was not allowed.
pub struct Stray {
    pub address: u64,
    pub size: u64,
    pub is_write: bool,
    /// What it was checked against, if that was one of the launch's objects.
    pub object: Option<usize>,
}

impl Environment<'_> {
    /// For an address of unknown origin: the memory that allows this access. `private` is the batch's.
    pub fn find(&self, address: u64, size: u64, is_write: bool, private: Region) -> Option<Object> {
        let program = &self.launch.kernel().program;
        let shared = self.launch.shared_memory();
        let nearest = shared[..shared.partition_point(|region| region.start() <= address)].last();
        let variables =
            program.module.globals.iter().map(|(id, global)| (program.variables[id], global.space));
        let others = nearest.map(|&region| (region, AddressSpace::Global)).into_iter().chain(variables);
        let mut candidates = std::iter::once(Object { region: private, space: AddressSpace::Private })
            .chain(self.bindings.objects.iter().copied())
            .chain(others.map(|(region, space)| Object { region, space }));
        candidates.find(|object| {
            object.region.contains(address, size) && (object.region.is_writable() || !is_write)
        })
    }

    pub fn report_stray(&self, stray: &Stray, work_item: [u64; 3], line: SourceLine) {
        self.report(work_item, line, || {
            let (verb, remedy) =
                if stray.is_write { ("writes", "were dropped") } else { ("reads", "gave zero") };
            let place = match stray.object {
                Some(object) => {
                    let region = self.bindings.objects[object].region;
                    let offset = stray.address.wrapping_sub(region.start()) as i64;
                    let kind = if region.is_writable() || !stray.is_write { "" } else { ", read-only" };
                    format!("at offset {offset} of {} ({} bytes{kind})", self.name_of(object), region.size())
                }
                None => format!("at {:#x}, outside the memory that it may use", stray.address),
            };
            format!("{verb} {} bytes {place}; the bytes not allowed {remedy}", stray.size)
        });
    }

    #[cold]
    pub fn report_stray_element(&self, index: u32, length: u64, work_item: [u64; 3], line: SourceLine) {
        self.report(work_item, line, || {
            format!("uses element {} of a private array of {length}", index as i32)
        });
    }

    /// `describe` says what the work-item did.
    pub fn report(&self, work_item: [u64; 3], line: SourceLine, describe: impl FnOnce() -> String) {
        self.outcome.note_fault(|| {
            let kernel = self.launch.kernel();
            let file = kernel.program.module.files.get(line.file as usize).filter(|_| line.line > 0);
            let place = file.map(|file| format!(" ({file}:{})", line.line)).unwrap_or_default();
            let id = &work_item[..self.launch.range().dimensions as usize];
            format!("kernel {}{place}: work-item {id:?} {}", kernel.info().name, describe())
        });
    }

    fn name_of(&self, object: usize) -> String {
        let kernel = self.launch.kernel();
        match self.plan.pointer_parameters.get(object) {
            Some(index) => {
                let index = index.unwrap_or(object);
                format!("argument {index} {}", kernel.info().parameters[index].name).trim_end().to_owned()
            }
            None => {
                let (id, _) = self.plan.variables[object - self.plan.pointer_parameters.len()];
                format!("variable {}", kernel.program.module.globals[id].name)
            }
        }
    }
}

/// The environment as a service sees it.
pub struct Caller<'a> {
    pub environment: &'a Environment<'a>,
    pub private: Region,
    pub line: SourceLine,
    /// The global id of a lane of the call.
    pub work_item: &'a dyn Fn(usize) -> [u64; 3],
}

impl Surroundings for Caller<'_> {
    fn argument(&self, index: u64) -> Option<&Argument> {
        self.environment.launch.arguments().get(index as usize)
    }

    fn region_at(&self, address: u64) -> Option<(Region, AddressSpace)> {
        self.environment.find(address, 1, false, self.private).map(|object| (object.region, object.space))
    }

    fn outcome(&self) -> &Outcome {
        self.environment.outcome
    }

    fn note_stray_pixel(&self, index: u64, lane: usize, is_write: bool) {
        let verb = if is_write { "writes" } else { "reads" };
        self.environment.report((self.work_item)(lane), self.line, || {
            format!("{verb} outside the image in argument {index}")
        });
    }
}
