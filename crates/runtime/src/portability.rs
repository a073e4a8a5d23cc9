//! Tells the `portability` check of what only the runtime can see.

use std::sync::{Arc, Weak};

use weftcl_builtins::Region;
use weftcl_exec::{Argument, Directory, Lease};
use weftcl_ir::{ImageAccess, KernelInfo, ParameterKind};

use super::observer::{Hazard, observer};
use super::{AllocationTable, Context, SharedMemory};

pub fn report(context: &Weak<Context>, hazard: Hazard<'_>) {
    if let Some(observer) = observer() {
        observer.hazard(context, hazard);
    }
}

pub fn check_images(context: &Arc<Context>, kernel: &KernelInfo, arguments: &[Argument]) {
    let images = |wanted| {
        kernel.parameters.iter().zip(arguments).filter_map(move |(parameter, argument)| {
            match (&parameter.kind, argument) {
                (&ParameterKind::Image { access, .. }, Argument::Image(image)) if access == wanted => {
                    Some(image.pixels.start())
                }
                _ => None,
            }
        })
    };
    if let Some(object) =
        images(ImageAccess::ReadOnly).find(|&read| images(ImageAccess::WriteOnly).any(|it| it == read))
    {
        report(&Arc::downgrade(context), Hazard::ImageInPlace { kernel: &kernel.name, object });
    }
}

/// A directory for a kernel that has declared no indirect access. It reports each shared allocation that it finds.
pub fn undeclared(context: &Arc<Context>, kernel: &KernelInfo) -> Arc<dyn Directory> {
    Arc::new(Undeclared {
        context: Arc::downgrade(context),
        table: context.allocations.clone(),
        kernel: kernel.name.clone(),
    })
}

#[derive(Debug)]
struct Undeclared {
    context: Weak<Context>,
    table: Arc<AllocationTable>,
    kernel: String,
}

impl Directory for Undeclared {
    fn lease(&self, address: u64) -> Option<Lease> {
        let lease = self.table.lease(address)?;
        if lease.owner.is::<SharedMemory>() {
            report(&self.context, Hazard::Undeclared { kernel: &self.kernel, object: lease.region.start() });
        }
        Some(lease)
    }

    fn below(&self, address: u64) -> Option<Region> {
        self.table.below(address)
    }
}
