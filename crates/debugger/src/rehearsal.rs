//! Interrupts a kernel that runs at full speed.
//!
//! Native code has no probes, and nothing can stop it. So the work-groups that have not ended are run once more, under
//! the debugger and on a copy of the memory, while the real ones go on.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weftcl_builtins::{Region, pointer};
use weftcl_device::{Launch, Outcome};
use weftcl_exec::{Argument, Directory, Invocation, KernelAllocation, Lease, LoadedProgram, Reach};

use crate::Subject;
use crate::goal::Goal;
use crate::run::{Run, RunTarget};
use crate::session::Session;

/// A launch that starts within this time is stopped itself.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct RunningChunk {
    pub subject: Arc<Subject>,
    pub launch: Launch,
    pub groups: Range<u64>,
}

/// A rehearsal may look at the allocations that it finds, but not change them.
#[derive(Debug)]
struct ReadOnly(Arc<dyn Directory>);

impl Directory for ReadOnly {
    fn lease(&self, address: u64) -> Option<Lease> {
        self.0.lease(address).map(|lease| Lease { region: lease.region.read_only(), ..lease })
    }

    fn below(&self, address: u64) -> Option<Region> {
        self.0.below(address)
    }
}

/// A launch's arguments and variables, in memory of their own.
struct Copies {
    arguments: Vec<Argument>,
    program: LoadedProgram,
    _memory: Vec<(Region, KernelAllocation)>,
}

/// Returns when the interruption has stopped some launch.
pub fn find_what_hangs(session: &'static Session) {
    let began = Instant::now();
    loop {
        std::thread::sleep(PATIENCE);
        if !session.is_interrupted() {
            return;
        }
        let running = session.running.lock();
        // SAFETY: a chunk holds its memory, and cannot end while the list is locked.
        let oldest = running
            .values()
            .next()
            .and_then(|chunk| Some((chunk.clone(), unsafe { Copies::of(&chunk.launch) }?)));
        drop(running);
        if let Some((chunk, copies)) = oldest {
            rehearse(session, &chunk, &copies, began);
        }
    }
}

fn rehearse(session: &'static Session, chunk: &RunningChunk, copies: &Copies, began: Instant) -> Option<()> {
    let RunningChunk { subject, launch, groups } = chunk;
    let (program, real) = (subject.program()?, launch.invocation());
    let directory = real.directory.map(|it| Arc::new(ReadOnly(it.clone())) as Arc<dyn Directory>);
    let invocation = Invocation {
        program: &copies.program,
        arguments: &copies.arguments,
        directory: directory.as_ref(),
        ..real
    };
    let target =
        RunTarget { subject, launch, outcome: &Outcome::default(), invocation, groups: groups.clone() };
    Run::new(session, program, program.kernel(real.kernel)?, Goal::Stuck(began)).complete(&target).ok()
}

/// # Safety
/// Both regions must be allocated, apart, and of one size. The second must be the caller's own.
unsafe fn copy(from: Region, to: Region) {
    if from.size() > 0 {
        // SAFETY: the caller vouches for the regions.
        unsafe {
            std::ptr::copy_nonoverlapping::<u8>(
                pointer(from.start()),
                pointer(to.start()),
                from.size() as usize,
            )
        };
    }
}

impl Copies {
    /// # Safety
    /// The launch's memory must be allocated.
    unsafe fn of(launch: &Launch) -> Option<Copies> {
        let (real, mut memory) = (launch.invocation().program, Vec::<(Region, KernelAllocation)>::new());
        let mut arguments = launch.arguments().to_vec();
        for argument in &mut arguments {
            let Some(own) = argument.region().filter(|region| region.size() > 0) else { continue };
            let whole = argument.reachable()?;
            if !memory.iter().any(|(known, _)| known.contains(whole.start(), whole.size())) {
                let allocation = KernelAllocation::with_margins(whole.size(), 1, "a copy").ok()?;
                // SAFETY: the caller vouches for the one, and the other is new.
                unsafe { copy(whole, allocation.region()) };
                memory.push((whole, allocation));
            }
            let (known, allocation) =
                memory.iter().find(|(known, _)| known.contains(own.start(), own.size()))?;
            // SAFETY: the allocation stays with the arguments.
            let moved = unsafe { allocation.region() }.part(own.start() - known.start(), own.size());
            let moved = if own.is_writable() { moved } else { moved.read_only() };
            match argument {
                Argument::Pointer { address, region, reach } => {
                    (*address, *region, *reach) =
                        (address.wrapping_sub(own.start()).wrapping_add(moved.start()), moved, Reach::Object)
                }
                Argument::Image(image) => image.pixels = moved,
                _ => {}
            }
        }
        let program = LoadedProgram::new(real.module.clone()).ok()?;
        for (id, _) in real
            .module
            .globals
            .iter()
            .filter(|(id, it)| it.relocations.is_empty() && real.variables[*id].is_writable())
        {
            // SAFETY: both programs have this variable, and the second is new.
            unsafe { copy(real.variables[id], program.variables[id]) };
        }
        Some(Copies { arguments, program, _memory: memory })
    }
}
