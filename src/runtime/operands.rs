//! How a command gets at memory, and comes to hold it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::svm::SvmSnapshot;
use super::{Action, Allocation, Command, Context, Memory};
use crate::error::{Result, ensure};
use crate::sys::CL_INVALID_CONTEXT;

/// What lives at least until a command has ended.
#[derive(Clone, Default)]
pub struct Held {
    memory: SmallVec<[Arc<Memory>; 4]>,
    allocations: SmallVec<[Arc<Allocation>; 2]>,
    all_svm: Option<Arc<SvmSnapshot>>,
}

impl Held {
    pub(super) fn for_launch(memory: SmallVec<[Arc<Memory>; 4]>, all_svm: Option<Arc<SvmSnapshot>>) -> Held {
        Held { memory, allocations: SmallVec::new(), all_svm }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.memory.is_empty() && self.allocations.is_empty() && self.all_svm.is_none()
    }
}

/// Admits memory to a command that is being made. Outside the runtime, a command other than a launch or a
/// marker can only be made through this, and it holds whatever was admitted.
pub struct Operands<'a> {
    context: &'a Arc<Context>,
    held: Held,
}

impl<'a> Operands<'a> {
    #[inline]
    pub fn command(
        context: &'a Arc<Context>,
        make: impl FnOnce(&mut Operands<'a>) -> Result<Action>,
    ) -> Result<Command> {
        let mut operands = Operands { context, held: Held::default() };
        Ok(Command { action: make(&mut operands)?, held: operands.held })
    }

    pub fn context(&self) -> &'a Arc<Context> {
        self.context
    }

    pub fn admit(&mut self, memory: Arc<Memory>) -> Result<Operand> {
        let is_own = Arc::ptr_eq(&memory.context, self.context);
        ensure!(is_own, CL_INVALID_CONTEXT, "the memory object belongs to another context");
        self.held.memory.push(memory.clone());
        Ok(Operand(memory))
    }

    /// The bytes from an address to the end of its SVM allocation, if it lies in one.
    pub fn admit_svm(&mut self, address: usize) -> Option<usize> {
        let (allocation, left) = self.context.svm.containing(address)?;
        self.held.allocations.push(allocation);
        Some(left)
    }
}

/// A memory object that the command being made will hold.
pub struct Operand(Arc<Memory>);

impl std::ops::Deref for Operand {
    type Target = Arc<Memory>;

    fn deref(&self) -> &Arc<Memory> {
        &self.0
    }
}
