//! Opens the freshly built driver through the system's ICD loader.

#![allow(dead_code, reason = "each test program uses a part")]

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

/// Cargo builds the library into the folder of the test programs.
pub fn library() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libweftcl.so")
}

/// Makes the loader see this driver alone, with a cache of its own. Call it before any OpenCL function.
pub fn select_driver() {
    static SELECTED: Once = Once::new();
    SELECTED.call_once(|| {
        let vendors = library().with_file_name("vendors");
        std::fs::create_dir_all(&vendors).unwrap();
        let file = tempfile::NamedTempFile::new_in(&vendors).unwrap();
        std::fs::write(&file, format!("{}\n", library().display())).unwrap();
        file.persist(vendors.join("weftcl.icd")).unwrap();
        // SAFETY: all tests come here before they run any C code that reads the environment.
        unsafe {
            std::env::set_var("OCL_ICD_VENDORS", vendors);
            std::env::set_var("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")));
        }
    });
}

/// Runs a test of this program again in a process of its own, since settings are read once.
/// Gives `None` in that process, which should then do the work, and its standard error in the parent.
pub fn in_child(test: &str, environment: &[(&str, &OsStr)]) -> Option<String> {
    const MARK: &str = "WEFTCL_TEST_IS_CHILD";
    if std::env::var_os(MARK).is_some() {
        return None;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child
        .args([test, "--exact", "--nocapture"])
        .env(MARK, "1")
        .envs(environment.iter().copied())
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"),
        "{errors}"
    );
    Some(errors)
}

pub struct Cl {
    pub device: Device,
    pub context: Context,
    /// In order, without profiling.
    pub queue: CommandQueue,
}

impl Cl {
    pub fn open() -> Cl {
        select_driver();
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
