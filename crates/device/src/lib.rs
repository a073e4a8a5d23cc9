//! The device: it turns a program's IR into kernels, and runs their launches in the interpreter or as native code.

mod access;
mod executable;
mod fusion;
mod kernel;
mod launch;
mod native;
mod outcome;
mod overseer;
mod remarks;
mod settings;
mod shuffle;
mod tiers;

pub use self::executable::{Executable, instrumentation};
pub use self::fusion::Fusion;
pub use self::kernel::DeviceKernel;
pub use self::launch::Launch;
pub use self::native::stack_suits_native_code;
pub use self::outcome::Outcome;
pub use self::overseer::Overseer;
pub use self::settings::{DeviceSettings, optional_passes};
