//! Finds a driver through the ICD loader, and builds a capture's program on it.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use cl3::device::{CL_DEVICE_NAME, CL_DEVICE_TYPE_ALL};
use cl3::platform::{CL_PLATFORM_NAME, CL_PLATFORM_VERSION};
use cl3::program::*;
use cl3::types::{cl_context, cl_device_id, cl_int, cl_program};
use weftcl_capture::Capture;
use weftcl_exec::printable;
use weftcl_frontend::{Binary, PortableSource};
use weftcl_host::config::settings;

use crate::Result;

/// Nothing is released, since the process ends with the replay.
pub struct Platform {
    /// The platform's and the device's.
    pub name: String,
    pub device: cl_device_id,
    pub context: cl_context,
    is_own: bool,
}

/// Turns a call's error code into a sentence.
pub fn failed(call: &str) -> impl Fn(cl_int) -> String {
    move |code| format!("{call} failed with {}", cl3::error_codes::error_text(code))
}

/// A capture may come from anyone, so no option gets through that could make a compiler load or write a file.
fn standard_options(text: &str) -> Result<CString> {
    let is_standard = |word: &str| {
        word.starts_with("-cl-") && word.chars().all(|it| it.is_ascii_alphanumeric() || "-=.".contains(it))
    };
    let options = CString::new(text).ok().filter(|_| text.split_whitespace().all(is_standard));
    options.ok_or_else(|| format!("the capture has build options that are not standard: {}", printable(text)))
}

impl Platform {
    /// The first device that has the word in its name or its platform's.
    pub fn find(word: &str) -> Result<Platform> {
        let mut names = Vec::new();
        for platform in cl3::platform::get_platform_ids().map_err(failed("clGetPlatformIDs"))? {
            let [own_name, version] = [CL_PLATFORM_NAME, CL_PLATFORM_VERSION].map(|query| {
                cl3::platform::get_platform_info(platform, query).map(String::from).unwrap_or_default()
            });
            for device in cl3::device::get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default() {
                let device_name = cl3::device::get_device_info(device, CL_DEVICE_NAME)
                    .map(String::from)
                    .unwrap_or_default();
                let name = printable(&format!("{own_name} ({device_name})"));
                if format!("{name} {version}").to_lowercase().contains(&word.to_lowercase()) {
                    let context = cl3::context::create_context(&[device], null(), None, null_mut())
                        .map_err(failed("clCreateContext"))?;
                    return Ok(Platform {
                        name,
                        device,
                        context,
                        is_own: format!("{own_name}{version}").contains("WeftCL"),
                    });
                }
                names.push(name);
            }
        }
        Err(format!("no installed driver has {word:?} in its name; there are {names:?}"))
    }

    /// This driver takes the binary, which needs no compiler, unless a tool needs more than that has.
    pub fn build(&self, capture: &Capture) -> Result<cl_program> {
        let settings = settings();
        let needs_source = settings.describes_source()
            || settings.checks.look_inside_kernels()
            || settings.profile.is_some();
        match &capture.sources[..] {
            sources if self.is_own && (sources.is_empty() || !needs_source) => {
                // SAFETY: the handles are alive, and there is one binary for the one device.
                let program =
                    unsafe { create_program_with_binary(self.context, &[self.device], &[&capture.binary]) };
                self.finish(program.map_err(failed("clCreateProgramWithBinary"))?, "")
            }
            [] => match &Binary::decode(&capture.binary).map_err(|problem| problem.0)?.units[..] {
                [unit] => {
                    let program = create_program_with_il(self.context, &unit.spirv);
                    let program = program.map_err(|code| {
                        format!("the capture has only SPIR-V, and {}", failed("clCreateProgramWithIL")(code))
                    })?;
                    for (id, bits) in &unit.specializations {
                        let size = weftcl_spirv::Module::decode(&unit.spirv)
                            .ok()
                            .and_then(|it| it.specialization_constant_size(*id));
                        let bytes = bits.to_le_bytes();
                        // SAFETY: the value has at least as many bytes as are named.
                        unsafe {
                            set_program_specialization_constant(
                                program,
                                *id,
                                size.unwrap_or(8).min(8),
                                bytes.as_ptr().cast(),
                            )
                        }
                        .map_err(failed("clSetProgramSpecializationConstant"))?;
                    }
                    self.finish(program, "")
                }
                _ => Err("the capture has only SPIR-V, in several modules, which only WeftCL takes".into()),
            },
            [source] => self.finish(self.create(source)?, &source.options),
            sources => {
                let objects = sources.iter().map(|source| {
                    let program = self.create(source)?;
                    let result = compile_program(
                        program,
                        &[self.device],
                        &standard_options(&source.options)?,
                        &[],
                        &[],
                        None,
                        null_mut(),
                    );
                    result.map(|()| program).map_err(|code| self.log_of(program, code))
                });
                let objects = objects.collect::<Result<Vec<_>>>()?;
                // SAFETY: the handles are alive.
                unsafe { link_program(self.context, &[self.device], c"", &objects, None, null_mut()) }
                    .map_err(failed("clLinkProgram"))
            }
        }
    }

    fn create(&self, source: &PortableSource) -> Result<cl_program> {
        // A length of zero would make the driver look for the end.
        create_program_with_source(self.context, &[&format!("{}\n", source.text)])
            .map_err(failed("clCreateProgramWithSource"))
    }

    fn finish(&self, program: cl_program, options: &str) -> Result<cl_program> {
        let result = build_program(program, &[self.device], &standard_options(options)?, None, null_mut());
        result.map(|()| program).map_err(|code| self.log_of(program, code))
    }

    fn log_of(&self, program: cl_program, code: cl_int) -> String {
        let log = get_program_build_info(program, self.device, CL_PROGRAM_BUILD_LOG)
            .map(String::from)
            .unwrap_or_default();
        log.lines().fold(failed("the build")(code), |text, line| text + "\n" + &printable(line))
    }
}
