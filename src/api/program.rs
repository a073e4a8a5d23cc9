//! Programs.

use weftcl_frontend::{Binary, BinaryKind, Header};
use weftcl_profile::profile;
use weftcl_runtime::ProgramSource;
use weftcl_spirv as spirv;

use super::call::{check_room, status};
use super::context::{ObjectCallback, check_user_data};
use super::prelude::*;

type BuildNotify = ObjectCallback<Program>;

/// One of `all`, or a part of one.
fn device_among(all: &[Arc<Device>], device: Handle<Device>) -> Result<Arc<Device>> {
    let device = device.get()?;
    ensure!(
        device.is_within(all),
        CL_INVALID_DEVICE,
        "the device does not belong to the program or its context"
    );
    Ok(device)
}

/// The listed devices, or `all` if the list is empty.
fn chosen_devices(all: &[Arc<Device>], devices: List<Handle<Device>>) -> Result<Vec<Arc<Device>>> {
    let listed = devices.optional(CL_INVALID_VALUE, "device_list")?;
    if listed.len() == 0 {
        Ok(all.to_vec())
    } else {
        listed.map(|device| device_among(all, device)).collect()
    }
}

fn programs_in(
    context: &Arc<Context>,
    handles: impl Iterator<Item = Handle<Program>>,
) -> Result<Vec<Arc<Program>>> {
    let programs = handles.map(Handle::get).collect::<Result<Vec<_>>>()?;
    programs.iter().try_for_each(|program| check_context(program, context))?;
    Ok(programs)
}

#[entry_point]
fn clCreateProgramWithSource(
    context: Handle<Context>,
    strings: List<In<u8>>,
    lengths: In<usize>,
) -> Result<Program> {
    let context = context.get()?;
    let strings: Vec<_> = strings.required("strings")?.collect();
    // SAFETY: the application passes no lengths, or one for each string.
    let (mut lengths, mut fragments) = (unsafe { List::new(&lengths, strings.len()) }.iter(), Vec::new());
    for (index, string) in strings.iter().enumerate() {
        let text = match lengths.next().unwrap_or(0) {
            0 => string.text(),
            // SAFETY: and that is the string's.
            length => unsafe { List::new(string, length) }.bytes(),
        };
        fragments.push(clean(text.ok_or_else(|| error!(CL_INVALID_VALUE, "string {index} is null"))?));
    }
    check_size(fragments.iter().map(|fragment| fragment.len()).sum())?;
    Ok(Program::new(context.clone(), context.devices.clone(), ProgramSource::Source(fragments.concat())))
}

/// Checks the size of code that is about to be copied.
fn check_size(bytes: usize) -> Result<()> {
    spirv::check_size(bytes).map_err(|problem| error!(CL_OUT_OF_RESOURCES, "{problem}"))?;
    check_room(bytes)
}

/// A fragment is often a whole file, with its byte-order mark or a length that counts the terminator.
fn clean(fragment: &[u8]) -> &[u8] {
    let fragment = fragment.strip_prefix("\u{feff}".as_bytes()).unwrap_or(fragment);
    &fragment[..fragment.iter().rposition(|byte| ![0, 0x1a].contains(byte)).map_or(0, |last| last + 1)]
}

#[entry_point]
fn clCreateProgramWithIL(context: Handle<Context>, il: BytesThenSize) -> Result<Program> {
    let context = context.get()?;
    ensure!(
        !profile().answers.text("CL_DEVICE_IL_VERSION").is_empty(),
        CL_INVALID_OPERATION,
        "{} takes no SPIR-V",
        profile()
    );
    let length = il.count();
    let il = il.bytes().ok_or_else(|| error!(CL_INVALID_VALUE, "il is null"))?;
    check_size(length)?;
    // Other faults are left to the build, which has a log to explain them in.
    ensure!(spirv::is_framed(il), CL_INVALID_VALUE, "these {length} bytes are not a whole SPIR-V module");
    Ok(Program::new(context.clone(), context.devices.clone(), ProgramSource::Il(il.into())))
}

#[entry_point]
fn clCreateProgramWithBinary(
    context: Handle<Context>,
    devices: List<Handle<Device>>,
    lengths: In<usize>,
    binaries: In<In<u8>>,
    statuses: Out<cl_int>,
) -> Result<Program> {
    let context = context.get()?;
    let count = devices.required("device_list")?.len();
    let devices = chosen_devices(&context.devices, devices)?;
    // SAFETY: the application passes a binary and its length for each device.
    let (binaries, lengths) = unsafe { (List::new(&binaries, count), List::new(&lengths, count)) };
    let inputs = binaries.required("binaries")?.zip(lengths.required("lengths")?);
    let decode = |(start, length)| {
        // SAFETY: as above.
        let bytes = unsafe { List::new(&start, length) }.bytes().filter(|bytes| !bytes.is_empty());
        let bytes = bytes.ok_or_else(|| error!(CL_INVALID_VALUE, "a binary is null or empty"))?;
        check_room(length)
            .and_then(|()| Binary::decode(bytes).map_err(|problem| error!(CL_INVALID_BINARY, "{problem}")))
    };
    let decoded: Vec<Result<Binary>> = inputs.map(decode).collect();
    let codes = decoded.iter().map(|binary| binary.as_ref().map_or_else(|error| error.code, |_| CL_SUCCESS));
    // SAFETY: the application has room for a status for each device.
    unsafe { statuses.set_all(codes) };
    let binaries = decoded.into_iter().map(|binary| binary.map(Arc::new)).collect::<Result<_>>()?;
    Ok(Program::new(context, devices, ProgramSource::Binaries(binaries)))
}

#[entry_point]
fn clCreateProgramWithBuiltInKernels(
    context: Handle<Context>,
    devices: List<Handle<Device>>,
    _names: In<u8>,
) -> Result<Program> {
    chosen_devices(&context.get()?.devices, devices)?;
    bail!(CL_INVALID_VALUE, "the device has no built-in kernels")
}

#[entry_point]
fn clRetainProgram(program: Handle<Program>) -> Result<()> {
    program.retain()
}

#[entry_point]
fn clReleaseProgram(program: Handle<Program>) -> Result<()> {
    program.release()
}

#[entry_point]
fn clSetProgramSpecializationConstant(
    program: Handle<Program>,
    id: cl_uint,
    value: SizeThenBytes,
) -> Result<()> {
    program.get()?.specialize(id, value.bytes().unwrap_or_default())
}

/// Builds are done when the call returns. The callback hears of every one that was attempted.
fn notify_after(
    result: Result<()>,
    program: Handle<Program>,
    notify: BuildNotify,
    data: UserData,
) -> Result<()> {
    if let Some(notify) =
        notify.filter(|_| !result.as_ref().is_err_and(|error| error.code == CL_INVALID_OPERATION))
    {
        notify(program, data);
    }
    result
}

#[entry_point]
fn clBuildProgram(
    handle: Handle<Program>,
    devices: List<Handle<Device>>,
    options: In<u8>,
    notify: BuildNotify,
    data: UserData,
) -> Result<()> {
    let program = handle.get()?;
    let devices = chosen_devices(&program.devices, devices)?;
    check_user_data(notify.is_some(), data)?;
    notify_after(program.build(&devices, options.text().unwrap_or_default()), handle, notify, data)
}

#[entry_point]
fn clCompileProgram(
    handle: Handle<Program>,
    devices: List<Handle<Device>>,
    options: In<u8>,
    headers: List<Handle<Program>>,
    header_names: In<In<u8>>,
    notify: BuildNotify,
    data: UserData,
) -> Result<()> {
    let program = handle.get()?;
    let devices = chosen_devices(&program.devices, devices)?;
    check_user_data(notify.is_some(), data)?;
    // SAFETY: the application passes a name for each header.
    let names = unsafe { List::new(&header_names, headers.count()) };
    let names: Vec<_> = names.optional(CL_INVALID_VALUE, "header_include_names")?.collect();
    let headers = headers.optional(CL_INVALID_VALUE, "input_headers")?;
    let headers = programs_in(&program.context, headers)?;
    let headers = headers.iter().zip(&names).map(|(header, name)| {
        let ProgramSource::Source(source) = &header.origin else {
            bail!(CL_INVALID_OPERATION, "a header has no source")
        };
        Ok(Header {
            name: name.text().ok_or_else(|| error!(CL_INVALID_VALUE, "a header's name is null"))?,
            source,
        })
    });
    let headers = headers.collect::<Result<Vec<_>>>()?;
    notify_after(
        program.compile(&devices, options.text().unwrap_or_default(), &headers),
        handle,
        notify,
        data,
    )
}

#[entry_point]
fn clLinkProgram(
    context: Handle<Context>,
    devices: List<Handle<Device>>,
    options: In<u8>,
    inputs: List<Handle<Program>>,
    notify: BuildNotify,
    data: UserData,
    errcode: Out<cl_int>,
) -> Handle<Program> {
    let mut handle = Handle::NULL;
    errcode.set(status(
        "clLinkProgram",
        || context.owner(),
        || {
            let context = context.get()?;
            let devices = chosen_devices(&context.devices, devices)?;
            check_user_data(notify.is_some(), data)?;
            let inputs = inputs.required("input_programs")?;
            let inputs = programs_in(&context, inputs)?;
            let has_source = inputs.iter().any(|input| input.has_source());
            let program = Arc::new(Program::new(context, devices, ProgramSource::Link { has_source }));
            let result = program.link(options.text().unwrap_or_default(), &inputs);
            if result.as_ref().is_err_and(|error| error.code != CL_LINK_PROGRAM_FAILURE) {
                return result;
            }
            // A failed link gives a program too, for its log.
            handle = program.publish()?;
            notify_after(result, handle, notify, data)
        },
    ));
    handle
}

#[entry_point]
fn clGetProgramInfo(handle: Handle<Program>, name: cl_uint, reply: Reply) -> Result<()> {
    let program = handle.get()?;
    let binary = |device: &Arc<Device>| match program.binary_on(device) {
        Some(binary) => check_room(2 * binary.spirv_bytes()).map(|()| binary.encode()),
        None => Ok(Vec::new()),
    };
    let devices = program.devices.len();
    match (name, &program.origin) {
        (CL_PROGRAM_REFERENCE_COUNT, _) => reply.uint(handle.references()?),
        (CL_PROGRAM_CONTEXT, _) => reply.value(program.context.handle()),
        (CL_PROGRAM_NUM_DEVICES, _) => reply.uint(devices as cl_uint),
        (CL_PROGRAM_DEVICES, _) => reply.handles(&program.devices),
        (CL_PROGRAM_SOURCE, ProgramSource::Source(source)) => reply.text(source),
        (CL_PROGRAM_SOURCE, _) => reply.text(""),
        (CL_PROGRAM_IL, ProgramSource::Il(il)) => reply.list(il),
        (CL_PROGRAM_IL, _) => reply.empty(),
        (CL_PROGRAM_BINARY_SIZES, _) => {
            let sizes = program.devices.iter().map(|device| Ok(binary(device)?.len()));
            reply.list(&sizes.collect::<Result<Vec<_>>>()?)
        }
        (CL_PROGRAM_BINARIES, _) => {
            for (target, device) in reply.places(devices)?.into_iter().zip(&program.devices) {
                // SAFETY: the application has made room for the size that `CL_PROGRAM_BINARY_SIZES` gives.
                unsafe { target.set_all(binary(device)?) };
            }
            Ok(())
        }
        (CL_PROGRAM_NUM_KERNELS, _) => reply.size(program.kernel_names()?.len()),
        (CL_PROGRAM_KERNEL_NAMES, _) => reply.text(program.kernel_names()?.join(";")),
        (CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, _) => {
            program.kernel_names().and_then(|_| reply.flag(false))
        }
        _ => reply.unknown(name),
    }
}

#[entry_point]
fn clGetProgramBuildInfo(
    program: Handle<Program>,
    device: Handle<Device>,
    name: cl_uint,
    reply: Reply,
) -> Result<()> {
    let program = program.get()?;
    let device = device_among(&program.devices, device)?;
    let build = program.build_on(&device);
    let build = build.as_ref();
    match name {
        CL_PROGRAM_BUILD_STATUS => reply.value(build.map_or(CL_BUILD_NONE, |build| build.status)),
        CL_PROGRAM_BUILD_OPTIONS => reply.text(build.map_or(&[][..], |build| &build.options)),
        CL_PROGRAM_BUILD_LOG => reply.text(build.map_or("", |build| &build.log)),
        CL_PROGRAM_BINARY_TYPE => reply.uint(match program.binary_on(&device).map(|binary| binary.kind) {
            None => CL_PROGRAM_BINARY_TYPE_NONE,
            Some(BinaryKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(BinaryKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(BinaryKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        } as cl_uint),
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => reply
            .size(build.and_then(|build| build.built()).map_or(0, |built| built.executable.variable_bytes())),
        _ => reply.unknown(name),
    }
}
