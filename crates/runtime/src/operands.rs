//! Keeps alive the memory that a command uses.

use std::sync::Arc;

use smallvec::SmallVec;
use weftcl_builtins::Region;
use weftcl_exec::Reach;
use weftcl_scheduler::AccessWindow;

use super::built::Built;
use super::custody::Custody;
use super::family::Member;
use super::table::{Generation, Owner};
use super::{Action, AllocationTable, Command, Context, Memory, SharedMemory, UnifiedUse};
use crate::sys::*;
use crate::{Device, Program, Result, ensure, error};

/// The memory that must live at least until a command has ended.
#[derive(Clone, Default)]
pub struct Held {
    memory: SmallVec<[Arc<Memory>; 4]>,
    shared: SmallVec<[Arc<SharedMemory>; 2]>,
    generation: Option<Arc<Generation>>,
    /// A program whose variable is read or written, or one that has blocks or finalisers and so must outlive its launches.
    pub(super) program: Option<Arc<Built>>,
    pub(super) member: Option<Arc<Member>>,
}

impl Held {
    /// Its family holds the memory.
    pub(super) fn of_member(member: Arc<Member>) -> Held {
        Held { member: Some(member), ..Held::default() }
    }

    #[inline]
    pub(super) fn add(&mut self, owner: Owner) {
        match owner {
            Owner::Buffer(memory) => {
                memory.make_resident();
                self.memory.push(memory)
            }
            Owner::Shared(memory) => self.shared.push(memory),
        }
    }

    /// Whether the host may look at some of a window's bytes with no command to ask for them.
    pub(super) fn is_watchable(&self, window: &AccessWindow) -> bool {
        let meets = |start: usize, size| {
            window.clashes_with(&AccessWindow::stationary(start as i64..(start + size) as i64, true))
        };
        let is_watched = |memory: &Arc<Memory>| {
            let whole = memory.parent().unwrap_or(memory);
            memory.is_watchable() && meets(whole.address(), whole.size())
        };
        self.memory.iter().any(is_watched)
            || self.shared.iter().any(|memory| memory.is_watchable && meets(memory.address(), memory.size()))
    }

    pub(super) fn is_region_watchable(&self, region: Region) -> bool {
        let bytes = region.start() as i64..(region.start() + region.size()) as i64;
        self.is_watchable(&AccessWindow::stationary(bytes, true))
    }

    pub(super) fn memory(&self) -> &[Arc<Memory>] {
        &self.memory
    }

    /// Holds what launches hold that stay inside the objects of their arguments.
    pub(super) fn united<'a>(all: impl Iterator<Item = &'a Held>) -> Held {
        all.fold(Held::default(), |mut united, held| {
            united.memory.extend(held.memory.iter().cloned());
            united.shared.extend(held.shared.iter().cloned());
            united
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.memory.is_empty() && self.shared.is_empty()
    }
}

impl Command {
    /// What it names of the objects in custody, and whether it may use others too.
    pub fn custodies(&self) -> (Vec<Arc<Custody>>, bool) {
        let may_use_any = match &self.action {
            Action::Launch(launch) => launch.directory().is_some(),
            action => matches!(action, Action::Call(_)),
        };
        let of_objects = self.held.memory.iter().filter_map(|memory| memory.custody(false));
        let all = of_objects.chain(self.held.shared.iter().filter_map(SharedMemory::custody));
        (all.cloned().collect(), may_use_any)
    }

    /// Keeps alive the allocations that the command's pointers may reach. Call it when enqueueing, not when recording.
    #[inline]
    pub fn claim_memory<'a>(&mut self, table: &'a Arc<AllocationTable>) -> UnifiedUse<'a> {
        if let Action::Launch(launch) = &self.action
            && launch.directory().is_some()
        {
            let open =
                || launch.arguments().iter().filter(|it| matches!(it.reach(), Reach::Allocations { .. }));
            let has_indirect_access = launch.kernel().has_indirect_access();
            if has_indirect_access || open().next().is_some() {
                self.held.generation = table.hold_generation().map(Arc::new);
            }
            // A pointer into an allocation names that one. A blocking free of another does not have to wait,
            // since the generation keeps its bytes.
            if has_indirect_access || open().any(|pointer| pointer.region() == Some(Region::EMPTY)) {
                return UnifiedUse::Anywhere(table);
            }
        }
        UnifiedUse::Of(self.held.shared.iter().filter(|memory| memory.unified.is_some()).cloned().collect())
    }
}

/// Admits memory to a command that is being made. Outside the runtime, a command other than a launch or a
/// marker can only be made through this, and it holds whatever was admitted.
pub struct MemoryHolder<'a> {
    context: &'a Arc<Context>,
    held: Held,
}

impl<'a> MemoryHolder<'a> {
    #[inline]
    pub fn command(
        context: &'a Arc<Context>,
        make: impl FnOnce(&mut MemoryHolder<'a>) -> Result<Action>,
    ) -> Result<Command> {
        let mut operands = MemoryHolder { context, held: Held::default() };
        Ok(Command { action: make(&mut operands)?, held: operands.held })
    }

    pub fn context(&self) -> &'a Arc<Context> {
        self.context
    }

    pub fn admit(&mut self, memory: Arc<Memory>) -> Result<HeldMemory> {
        let is_own = Arc::ptr_eq(&memory.context, self.context);
        ensure!(is_own, CL_INVALID_CONTEXT, "the memory object belongs to another context");
        ensure!(!memory.is_discarded(), CL_INVALID_MEM_OBJECT, "the memory object has been released");
        self.held.add(Owner::Buffer(memory.clone()));
        Ok(HeldMemory(memory))
    }

    /// The bytes from an address to the end of its shared allocation, if it lies in one.
    pub fn admit_shared(&mut self, address: usize) -> Option<usize> {
        let memory = self.context.allocations.shared_at(address)?;
        let left = memory.left_from(address);
        self.held.shared.push(memory);
        Some(left)
    }

    /// `access` is `CL_MAP_READ` or `CL_MAP_WRITE`.
    pub fn admit_variable(
        &mut self,
        program: &Program,
        device: &Device,
        name: &str,
        access: cl_map_flags,
    ) -> Result<HeldVariable> {
        ensure!(
            Arc::ptr_eq(&program.context, self.context),
            CL_INVALID_CONTEXT,
            "the program belongs to another context"
        );
        let built = program.build_on(device).and_then(|build| build.built().cloned());
        let built = built.ok_or_else(|| {
            error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built for the queue's device")
        })?;
        let variable = built.executable.host_variable(name);
        let (allowed, bytes) = variable
            .ok_or_else(|| error!(CL_INVALID_ARG_VALUE, "the program has no variable named {name}"))?;
        let (is_allowed, verb) = match access {
            CL_MAP_READ => (allowed.reads, "read"),
            _ => (allowed.writes && bytes.is_writable(), "write"),
        };
        ensure!(is_allowed, CL_INVALID_OPERATION, "the host may not {verb} variable {name}");
        self.held.program = Some(built);
        Ok(HeldVariable(bytes))
    }
}

/// A variable of a program that the command being made will hold.
pub struct HeldVariable(Region);

impl HeldVariable {
    pub fn bytes(&self) -> Region {
        self.0
    }
}

/// A memory object that the command being made will hold.
pub struct HeldMemory(Arc<Memory>);

impl std::ops::Deref for HeldMemory {
    type Target = Arc<Memory>;

    fn deref(&self) -> &Arc<Memory> {
        &self.0
    }
}
