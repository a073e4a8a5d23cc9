//! Runs a kernel's native code on units.

use std::cell::Cell;
use std::ops::Range;

use super::frame::{DONE, Entry, Frame, Layout};
use super::helper::{Host, helper};
use super::loader::LoadedCode;
use super::mapping::Units;
use crate::device::allocation::Allocation;
use crate::device::bindings::{Bindings, Environment};
use crate::device::grid::Unit;
use crate::device::plan::Plan;
use crate::device::workspace::Shelf;
use crate::device::{Launch, OutOfResources, Outcome};

pub struct Runner {
    pub layout: Layout,
    code: LoadedCode,
    idle: Shelf<Workspace>,
}

/// What one thread needs.
struct Workspace {
    bindings: Bindings,
    frame: Allocation,
    arena: Allocation,
    /// Code runs on this, because a thread that waits for a kernel may have little stack of its own.
    stack: Allocation,
    states: Vec<u32>,
}

impl Runner {
    pub fn new(layout: Layout, code: LoadedCode) -> Runner {
        Runner { layout, code, idle: Shelf::default() }
    }

    fn new_workspace(&self, plan: &Plan) -> Result<Workspace, OutOfResources> {
        let layout = &self.layout;
        let batches = match layout.mapping.row_length().zip(layout.mapping.size()) {
            Some((row, size)) if layout.region_count > 1 => {
                row.div_ceil(layout.width) * (size.iter().product::<usize>() / row)
            }
            _ => 1,
        };
        Ok(Workspace {
            bindings: Bindings::default(),
            frame: Allocation::new(
                (size_of::<Frame>() + layout.table.len() * size_of::<u64>()) as u64,
                64,
                "a native frame",
            )?,
            arena: Allocation::new(
                layout.batch_bytes * batches as u64,
                plan.private_memory.align,
                "private memory",
            )?,
            stack: Allocation::new(layout.stack_bytes, 4096, "a native stack")?,
            states: vec![DONE; batches],
        })
    }

    /// Runs the units that the code fits, and passes the numbers of the others to `misfit`.
    pub fn run(
        &self,
        launch: &Launch,
        plan: &Plan,
        units: Range<u64>,
        outcome: &Outcome,
        mut misfit: impl FnMut(u64),
    ) -> Result<(), OutOfResources> {
        let mut workspace = self.idle.take(|| self.new_workspace(plan))?;
        let Workspace { bindings, frame, arena, stack, states } = &mut *workspace;
        bindings.bind(launch, plan)?;
        let environment = Environment { launch, plan, bindings, outcome };
        // SAFETY: the workspace outlives the host.
        let arena = unsafe { arena.region() };
        let host = Host {
            environment,
            layout: &self.layout,
            arena,
            has_strayed: Cell::new(false),
            panic: Cell::new(None),
        };
        let frame = frame.start().cast::<Frame>();
        // SAFETY: the allocation holds a frame, for which zeros are valid, and then the table.
        unsafe {
            ((*frame).host, (*frame).arena) = ((&raw const host).cast(), host.arena.start());
            (*frame).states = states.as_mut_ptr().expose_provenance() as u64;
            let table = frame.add(1).cast::<u64>();
            self.layout
                .table
                .iter()
                .enumerate()
                .for_each(|(index, &entry)| table.add(index).write(self.word_for(entry, &environment)));
        }
        let states = std::ptr::from_mut(&mut states[..]);
        let work = || {
            self.for_each_box(launch, units, |number, unit| match self.layout.mapping.fits(unit) {
                // SAFETY: the frame is ready, and the unit has the size that the code expects.
                true => unsafe { self.run_box(frame, states, launch, unit) },
                false => misfit(number),
            });
        };
        // SAFETY: the stack is aligned and large enough, and `helper` lets no panic out.
        unsafe { psm::on_stack(stack.start(), stack.size() as usize, work) };
        if let Some(panic) = host.panic.take() {
            std::panic::resume_unwind(panic);
        }
        let footprint = workspace.arena.size();
        self.idle.put_back(workspace, footprint);
        Ok(())
    }

    fn word_for(&self, entry: Entry, environment: &Environment) -> u64 {
        let region = |object: usize| environment.bindings.objects[object].region;
        match entry {
            Entry::Word(index) => environment.bindings.words[index],

            Entry::Size { object, is_write } => {
                let skipped = environment.bindings.words[object].wrapping_sub(region(object).start());
                region(object).valid_offsets(1, is_write).saturating_sub(skipped)
            }
            Entry::Query(query) => environment.launch.range().answer(query).unwrap_or(0) as u64,
            Entry::Math(index) => self.layout.routines[index] as usize as u64,
            Entry::Helper => helper as *const () as u64,
            Entry::CachedStart(_) | Entry::CachedSize(_) => 0,
        }
    }

    /// Joins neighbouring units where the code takes any size, and takes rows of groups apart where it does not.
    fn for_each_box(&self, launch: &Launch, numbers: Range<u64>, mut visit: impl FnMut(u64, &Unit)) {
        let mut units = numbers.clone().zip(launch.grid.units(numbers)).peekable();
        while let Some((number, mut unit)) = units.next() {
            match self.layout.mapping.units {
                Units::Any { .. } => {
                    while let Some((_, next)) = units.next_if(|(_, next)| next.index[0] > 0) {
                        unit.size[0] += next.size[0];
                    }
                    visit(number, &unit);
                }
                Units::Rows(size) if launch.grid.packs_groups => {
                    for start in (unit.start[0]..unit.start[0] + unit.size[0]).step_by(size[0]) {
                        let ([_, y, z], [_, top, front]) = (unit.index, unit.start);
                        visit(
                            number,
                            &Unit { index: [start / size[0], y, z], start: [start, top, front], size },
                        );
                    }
                }
                _ => visit(number, &unit),
            }
        }
    }

    /// # Safety
    /// The frame must be filled in for the launch, and the code must fit the unit.
    unsafe fn run_box(&self, frame: *mut Frame, states: *const [u32], launch: &Launch, unit: &Unit) {
        let words = |numbers: [usize; 3]| numbers.map(|number| number as u64);
        // SAFETY: as the caller promises. Nothing else touches the frame or the states between regions.
        unsafe {
            (*frame).first_id =
                words([0, 1, 2].map(|d| unit.start[d].wrapping_add(launch.range().offset[d])));
            ((*frame).size, (*frame).group) = (words(unit.size), words(unit.index));
            let mut region = 0;
            while region != DONE {
                (*frame).next_region = DONE;
                self.code.region(region as usize)(frame);
                // Batches wait at different barriers only in a faulty kernel, but they too must end.
                region = match (*frame).next_region {
                    DONE => (*states).iter().copied().min().unwrap_or(DONE),
                    next => next,
                };
            }
        }
    }
}
