//! Copies what a launch starts from. The debugger goes back with such a copy, and a capture keeps one in a file.

mod file;
mod record;
mod snapshot;

pub use self::file::{
    BadCapture, Capture, CapturedArgument, CapturedImage, CapturedMemory, CapturedRange, CapturedValue,
    ImageType,
};
pub use self::record::overseer;
pub use self::snapshot::{LaunchMemory, Snapshot, copy_of};
