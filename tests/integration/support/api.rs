//! Opens the freshly built driver through the system's ICD loader.

use std::ffi::OsStr;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::in_child;

pub struct Cl {
    pub device: Device,
    pub context: Context,
    /// In order, without profiling.
    pub queue: CommandQueue,
}

impl Cl {
    pub fn open() -> Cl {
        super::isolate();
        let platform = opencl3::platform::get_platforms().unwrap()[0];
        assert_eq!(platform.name().unwrap(), "WeftCL");
        let device = Device::new(platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap()[0]);
        let context = Context::from_device(&device).unwrap();
        let queue = CommandQueue::create_default(&context, 0).unwrap();
        Cl { device, context, queue }
    }

    /// The error holds the build log.
    pub fn build(&self, source: &str, options: &str) -> Result<Program, String> {
        Program::create_and_build_from_source(&self.context, source, options)
    }

    /// The error holds the build log.
    pub fn build_il(&self, il: &[u8]) -> Result<Program, String> {
        let mut program = Program::create_from_il(&self.context, il)?;
        match program.build(self.context.devices(), "") {
            Ok(()) => Ok(program),
            Err(error) => Err(format!("{error}: {}", program.get_build_log(self.device.id())?)),
        }
    }

    /// Builds a source and gives its kernel named `k`.
    pub fn kernel(&self, source: &str, options: &str) -> Kernel {
        Kernel::create(&self.build(source, options).unwrap_or_else(|log| panic!("{log}")), "k").unwrap()
    }

    pub fn buffer<T: Copy>(&self, contents: &[T]) -> Buffer<T> {
        let host = contents.as_ptr().cast_mut().cast();
        // SAFETY: the driver only reads the slice, during the call.
        unsafe { Buffer::create(&self.context, CL_MEM_COPY_HOST_PTR, contents.len(), host) }.unwrap()
    }

    pub fn read<T: Copy + Default>(&self, buffer: &Buffer<T>, count: usize) -> Vec<T> {
        let mut contents = vec![T::default(); count];
        // SAFETY: the read blocks, so the vector outlives it.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut contents, &[]) }.unwrap();
        contents
    }
}

/// Does the work in a process with these settings. Gives what that writes to standard error after each [`mark`].
pub fn observe(settings: &[(&str, &str)], work: impl FnOnce(&Cl)) -> Option<Vec<String>> {
    let settings: Vec<_> = settings.iter().map(|&(name, value)| (name, OsStr::new(value))).collect();
    let errors = in_child(&settings);
    if errors.is_none() {
        work(&Cl::open());
    }
    Some(errors?.split("=====\n").skip(1).map(String::from).collect())
}

pub fn mark() {
    eprintln!("=====");
}

/// Does the work in a process for each tier, and in one whose kernels are built for the checks.
pub fn in_each_tier(work: impl FnOnce(&Cl)) {
    for tier in [("WEFTCL_NATIVE", "off"), ("WEFTCL_NATIVE", "always"), ("WEFTCL_CHECK", "races,uninit")] {
        let settings = [tier, ("WEFTCL_LOG", "perf")].map(|(name, it)| (name, OsStr::new(it)));
        let Some(log) = in_child(&settings) else { return work(&Cl::open()) };
        assert!(!log.contains("clang failed"), "{log}");
    }
}
