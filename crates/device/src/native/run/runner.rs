//! Runs a kernel's native code on units.

use std::cell::Cell;
use std::ops::Range;

use weftcl_builtins::{Region, math_routine};
use weftcl_codegen::{CodeLayout, FrameEntry, ItemOrder};
use weftcl_exec::{
    Argument, Bindings, Environment, Grid, Invocation, KernelAllocation, LaunchOutput, WorkUnit,
    WorkspacePool,
};
use weftcl_host::{cpu, os};
use weftcl_plan::{Combinable, OutOfResources, Plan};

use super::copies::ThreadCopies;
use super::frame::Frame;
use super::helper::{Host, helper};
use super::loader::LoadedCode;
use super::rounds::Rounds;

pub struct Runner {
    pub layout: CodeLayout,
    code: LoadedCode,
    idle: WorkspacePool<Workspace>,
}

/// The memory that one thread needs to run the code.
struct Workspace {
    bindings: Bindings,
    frame: Vec<u64>,
    arena: KernelAllocation,
    rounds: Rounds,
    copies: ThreadCopies,
}

/// Neighbouring units that one call can run: `groups` boxes like the first, along the first dimension.
struct Stretch {
    first: WorkUnit,
    groups: usize,
}

impl Runner {
    pub fn new(layout: CodeLayout, code: LoadedCode) -> Runner {
        Runner { layout, code, idle: WorkspacePool::default() }
    }

    fn arena_bytes(&self, grid: &Grid) -> u64 {
        let [across, down, deep] =
            if self.layout.item_order == ItemOrder::Range { grid.size } else { grid.range.local };
        let batches = match self.layout.item_order {
            _ if self.layout.waits.is_empty() => 1,
            ItemOrder::Linear => (across * down * deep / self.layout.rows()).div_ceil(self.layout.width),
            ItemOrder::Range | ItemOrder::Rows => {
                across.div_ceil(self.layout.width) * (down / self.layout.rows()) * deep
            }
        };
        assert!(batches <= self.layout.batches, "the unit is larger than the code expects");
        self.layout.batch_bytes * batches as u64
    }

    /// Gives nothing, and runs nothing, if the thread's stack is too small for the code.
    ///
    /// # Safety
    /// The code must have been made from this plan, for assumptions that hold for the launch.
    pub unsafe fn try_run(
        &self,
        launch: &Invocation,
        plan: &Plan,
        units: Range<u64>,
        output: &LaunchOutput,
    ) -> Option<Result<(), OutOfResources>> {
        // SAFETY: as the caller promises, and the stack has room.
        os::reserve_stack(self.code.stack_bytes).then(|| unsafe { self.run(launch, plan, units, output) })
    }

    /// # Safety
    /// As for [`Runner::try_run`], and the thread's stack must have room for the code.
    unsafe fn run(
        &self,
        launch: &Invocation,
        plan: &Plan,
        units: Range<u64>,
        output: &LaunchOutput,
    ) -> Result<(), OutOfResources> {
        let (layout, arena_bytes) = (&self.layout, self.arena_bytes(launch.grid));
        let new_arena =
            || KernelAllocation::with_margins(arena_bytes, plan.private_memory.align(), "private memory");
        let mut workspace = self.idle.take(|| {
            Ok(Workspace {
                bindings: Bindings::default(),
                frame: Vec::new(),
                arena: new_arena()?,
                rounds: Rounds::new(layout),
                copies: ThreadCopies::default(),
            })
        })?;
        let Workspace { bindings, frame, arena, rounds, copies } = &mut *workspace;
        if arena.size() < arena_bytes {
            *arena = new_arena()?;
        }
        bindings.bind(launch, plan)?;
        let environment = Environment { launch, plan, bindings, output };
        // SAFETY: the workspace outlives the host.
        let host = Host { environment, layout, arena: unsafe { arena.region() }, panic: Cell::new(None) };
        frame.resize(FrameEntry::FIXED, 0);
        frame.extend(layout.table.iter().map(|&entry| word_for(entry, &environment)));
        // SAFETY: these are the layout's words, and nothing else touches them until the code has run.
        let frame = unsafe { Frame::new(frame.as_mut_ptr()) };
        frame.set(FrameEntry::Host, (&raw const host).expose_provenance() as u64);
        frame.set(FrameEntry::Arena, host.arena.start());
        frame.set(FrameEntry::Private, host.arena.start());
        let object_of = |it: &Combinable| reachable(&host.environment, it.object);
        for (number, combined) in layout.combined.iter().enumerate() {
            let distance = copies.prepare(number, combined, object_of(combined));
            frame.set_if_used(layout, FrameEntry::CopyDistance(combined.object), distance);
        }
        cpu::before_new_code();
        // SAFETY: the frame is ready, and the launch is one that the code's assumptions hold for.
        self.for_each_stretch(launch.grid, units, |stretch| unsafe {
            self.run_stretch(frame, rounds, stretch)
        });
        for (number, combined) in layout.combined.iter().enumerate() {
            // SAFETY: the launch holds the object, and the code has changed only words that it may write.
            unsafe { copies.merge(number, combined, object_of(combined)) };
        }
        if let Some(panic) = host.panic.take() {
            std::panic::resume_unwind(panic);
        }
        bindings.reached.get_mut().clear();
        let footprint = arena.footprint() + bindings.footprint() + rounds.footprint() + copies.footprint();
        self.idle.put_back(workspace, footprint);
        Ok(())
    }

    fn for_each_stretch(&self, grid: &Grid, mut numbers: Range<u64>, mut visit: impl FnMut(Stretch)) {
        let mut units = grid.units(numbers.clone());
        while let Some(mut first) = units.next() {
            let (width, is_range) = (first.size[0], self.layout.item_order == ItemOrder::Range);
            let rest_of_row = grid.range.global[0] - first.start[0];
            let joined = match (self.layout.waits.is_empty(), is_range || grid.packs_groups) {
                (false, _) => 1,
                (true, true) => rest_of_row.div_ceil(width),
                (true, false) => rest_of_row / width,
            };
            let joined = joined.min((numbers.end - numbers.start) as usize);
            numbers.start += joined as u64;
            if joined > 1 {
                units = grid.units(numbers.clone());
            }
            let length = rest_of_row.min(joined * width);
            first.size[0] = if is_range { length } else { width.min(grid.range.local[0]) };
            if grid.packs_groups {
                first.index[0] = first.start[0] / grid.range.local[0];
            }
            visit(Stretch { first, groups: length / first.size[0] });
        }
    }

    /// # Safety
    /// The frame must be filled in for a launch that the code's assumptions hold for.
    unsafe fn run_stretch(&self, frame: Frame, rounds: &mut Rounds, Stretch { first, groups }: Stretch) {
        for d in 0..3 {
            frame.set(FrameEntry::Start(d), first.start[usize::from(d)] as u64);
            frame.set(FrameEntry::Size(d), first.size[usize::from(d)] as u64);
            frame.set(FrameEntry::Group(d), first.index[usize::from(d)] as u64);
        }
        if self.layout.waits.is_empty() {
            frame.set(FrameEntry::Groups, groups as u64);
            // SAFETY: as the caller promises.
            return unsafe { self.code.phase(0)(frame) };
        }
        for group in first.index[0]..first.index[0] + groups {
            frame.set(FrameEntry::Group(0), group as u64);
            frame.set(FrameEntry::RunningGroup, group as u64);
            // SAFETY: as the caller promises.
            unsafe { rounds.run(&self.code, &self.layout, frame) };
        }
    }
}

fn reachable(Environment { launch, plan, .. }: &Environment, word: usize) -> Region {
    launch.arguments[plan.words[word].parameter].reachable().unwrap_or(Region::EMPTY)
}

fn word_for(entry: FrameEntry, environment: &Environment) -> u64 {
    let (Environment { launch, plan, bindings, .. }, reachable) =
        (environment, |word| reachable(environment, word));
    match entry {
        FrameEntry::ReachStart(object) => reachable(object).start(),
        FrameEntry::ReachSize { object, is_write } => reachable(object).valid_offsets(1, is_write),
        FrameEntry::Word(index) => bindings.words[index],
        FrameEntry::Address(object) => bindings.objects[object].address,
        FrameEntry::Room { object, is_write } => {
            bindings.objects[object].region.room_after(bindings.objects[object].address, is_write)
        }
        FrameEntry::Query(query) => launch.grid.range.answer(query).unwrap_or(0) as u64,
        FrameEntry::Image(word, query) => match &launch.arguments[plan.words[word].parameter] {
            Argument::Image(image) => image.answer(query).into(),
            _ => 0,
        },
        FrameEntry::Routine(math, ty) => math_routine(math, &[ty]) as usize as u64,
        FrameEntry::Helper => helper as *const () as u64,
        _ => 0,
    }
}
