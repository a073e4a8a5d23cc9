//! A launch's arguments and memory, resolved for one thread.

use crate::UndoLog;
use std::cell::RefCell;

use weftcl_builtins::Region;
use weftcl_ir::{AddressSpace, ParameterKind};
use weftcl_plan::{ALIGNMENT, OutOfResources, Packer, Plan, Variable};

use super::Argument;
use super::allocation::KernelAllocation;
use super::footprint::ThreadFootprint;
use super::reach::Reached;
use crate::Invocation;
use crate::output::FaultSource;

/// Kept between launches, so that binding allocates nothing.
#[derive(Default)]
pub struct Bindings {
    /// The values that the kernel's function takes, then the addresses of its variables.
    pub words: Vec<u64>,
    /// For each word that is an address, the memory that may be reached from it.
    pub objects: Vec<BoundObject>,
    /// The allocations that this thread has looked up. It clears them after each chunk.
    pub reached: RefCell<Reached>,
    /// The bytes that this thread has touched. It is empty unless a check watches the launch.
    pub touched: RefCell<ThreadFootprint>,
    /// Open only while the interpreter runs a launch that it may abandon.
    pub undo: RefCell<UndoLog>,
    /// The faults that this thread has passed on already.
    pub reported: RefCell<Vec<FaultSource>>,
    local_memory: Option<KernelAllocation>,
}

#[derive(Clone, Copy, Debug)]
pub struct BoundObject {
    /// Where the kernel's pointer to it points, which may be past its start.
    pub address: u64,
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
    pub fn bind(&mut self, launch: &Invocation, plan: &Plan) -> Result<(), OutOfResources> {
        let local = if plan.traits.uses_local_memory {
            self.reserve_local_memory(launch, plan)?
        } else {
            Region::EMPTY
        };
        let mut packer = plan.local_memory;
        self.words.clear();
        self.objects.clear();
        self.reported.get_mut().clear();
        for (index, (parameter, argument)) in
            launch.info().parameters.iter().zip(launch.arguments).enumerate()
        {
            match (&parameter.kind, argument) {
                (&ParameterKind::Value { element, count, .. }, Argument::Bytes(_)) => {
                    (0..count).for_each(|index| self.push_value(argument.bits(element, index)));
                }
                (ParameterKind::Struct { .. }, Argument::Bytes(bytes)) => {
                    // SAFETY: the launch owns the bytes, and the region does not allow writing.
                    let region = unsafe { Region::new(bytes.as_ptr().cast_mut(), bytes.len(), false) };
                    self.push_object(region.start(), region, AddressSpace::Private);
                }
                (&ParameterKind::Pointer(space), &Argument::Pointer { address, region, .. }) => {
                    self.push_object(address, region, space);
                }
                (ParameterKind::Pointer(_), &Argument::Local(size)) => {
                    let region = local.part(packer.place(size as u64, ALIGNMENT), size as u64);
                    self.push_object(region.start(), region, AddressSpace::Local);
                }
                (ParameterKind::Image { .. }, argument) => {
                    let region =
                        if let Argument::Image(image) = argument { image.pixels } else { Region::EMPTY };
                    self.words.push(index as u64);
                    self.objects.push(BoundObject {
                        address: region.start(),
                        region,
                        space: AddressSpace::Global,
                    });
                }
                (ParameterKind::Sampler, Argument::Sampler(sampler)) => self.push_value(sampler.0.into()),
                _ => break,
            }
        }
        if self.words.len() != plan.words.len() {
            return Err(OutOfResources(format!(
                "the arguments of kernel {} do not fit it",
                launch.info().name
            )));
        }
        let program = launch.program;
        for &Variable { id, space, size, local_offset } in &plan.variables {
            let region = local_offset.map_or(program.variables[id], |offset| local.part(offset, size));
            self.push_object(region.start(), region, space);
        }
        Ok(())
    }

    #[inline]
    pub fn footprint(&self) -> u64 {
        self.local_memory.as_ref().map_or(0, KernelAllocation::footprint)
    }

    fn reserve_local_memory(&mut self, launch: &Invocation, plan: &Plan) -> Result<Region, OutOfResources> {
        let needed = local_memory_needed(plan, launch.arguments);
        let memory = match self.local_memory.take().filter(|memory| memory.size() >= needed.size) {
            Some(memory) => memory,
            None => KernelAllocation::with_margins(needed.size, needed.align, "local memory")?,
        };
        // SAFETY: the memory is replaced only by the next `bind`, which also replaces the regions.
        Ok(unsafe { self.local_memory.insert(memory).region() })
    }

    #[inline]
    fn push_value(&mut self, word: u64) {
        self.push_object(word, Region::EMPTY, AddressSpace::Private);
    }

    #[inline]
    fn push_object(&mut self, address: u64, region: Region, space: AddressSpace) {
        self.words.push(address);
        self.objects.push(BoundObject { address, region, space });
    }
}
