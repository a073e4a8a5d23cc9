//! Programs.

use super::call::check_room;
use super::context::{ObjectCallback, check_user_data, device_in};
use super::prelude::*;
use crate::compiler::{Binary, BinaryKind, Header};
use crate::runtime::Origin;
use crate::spirv;

type Notify = ObjectCallback<Program>;

/// The listed devices, or `all` if the list is empty.
fn chosen_devices(
    context: &Context,
    all: &[Arc<Device>],
    count: cl_uint,
    devices: In<Handle<Device>>,
) -> Result<Vec<Arc<Device>>> {
    match devices.list(count, CL_INVALID_VALUE, "device_list")? {
        [] => Ok(all.to_vec()),
        listed => listed.iter().map(|&device| device_in(context, device)).collect(),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn clCreateProgramWithSource(
    context: Handle<Context>,
    count: cl_uint,
    strings: In<In<u8>>,
    lengths: In<usize>,
    errcode: Out<cl_int>,
) -> Handle<Program> {
    create(context, errcode, || {
        let context = context.get()?;
        let lengths = lengths.slice(count as usize);
        let mut fragments = Vec::new();
        for (index, string) in strings.non_empty_list(count, "strings")?.iter().enumerate() {
            let text = match lengths.map_or(0, |lengths| lengths[index]) {
                0 => string.text(),
                length => string.slice(length),
            };
            fragments.push(clean(text.ok_or_else(|| error!(CL_INVALID_VALUE, "string {index} is null"))?));
        }
        check_size(fragments.iter().map(|fragment| fragment.len()).sum())?;
        Ok(Program::new(context.clone(), context.devices.clone(), Origin::Source(fragments.concat())))
    })
}

/// Of code that is about to be copied.
fn check_size(bytes: usize) -> Result<()> {
    spirv::check_size(bytes).map_err(|problem| error!(CL_OUT_OF_RESOURCES, "{problem}"))?;
    check_room(bytes)
}

/// A fragment is often a whole file, with its byte-order mark or a length that counts the terminator.
fn clean(fragment: &[u8]) -> &[u8] {
    let fragment = fragment.strip_prefix("\u{feff}".as_bytes()).unwrap_or(fragment);
    &fragment[..fragment.iter().rposition(|byte| ![0, 0x1a].contains(byte)).map_or(0, |last| last + 1)]
}

#[unsafe(no_mangle)]
pub extern "C" fn clCreateProgramWithIL(
    context: Handle<Context>,
    il: In<u8>,
    length: usize,
    errcode: Out<cl_int>,
) -> Handle<Program> {
    create(context, errcode, || {
        let context = context.get()?;
        let il = il.slice(length).ok_or_else(|| error!(CL_INVALID_VALUE, "il is null"))?;
        // Other faults are left to the build, which has a log to explain them in.
        let magic = 0x0723_0203u32;
        let is_spirv = [magic.to_le_bytes(), magic.to_be_bytes()].iter().any(|magic| il.starts_with(magic));
        ensure!(
            is_spirv && length >= 20 && length.is_multiple_of(4),
            CL_INVALID_VALUE,
            "these {length} bytes are not a SPIR-V module"
        );
        check_size(length)?;
        Ok(Program::new(context.clone(), context.devices.clone(), Origin::Il(il.into())))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clCreateProgramWithBinary(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    lengths: In<usize>,
    binaries: In<In<u8>>,
    statuses: Out<cl_int>,
    errcode: Out<cl_int>,
) -> Handle<Program> {
    create(context, errcode, || {
        let context = context.get()?;
        devices.non_empty_list(count, "device_list")?;
        let devices = chosen_devices(&context, &[], count, devices)?;
        let inputs =
            binaries.non_empty_list(count, "binaries")?.iter().zip(lengths.non_empty_list(count, "lengths")?);
        let decode = |(bytes, &length): (&In<u8>, &usize)| {
            let bytes = bytes.slice(length).filter(|bytes| !bytes.is_empty());
            let bytes = bytes.ok_or_else(|| error!(CL_INVALID_VALUE, "a binary is null or empty"))?;
            check_room(length).and_then(|()| Binary::decode(bytes))
        };
        let decoded: Vec<Result<Binary>> = inputs.map(decode).collect();
        statuses.set_all(
            decoded.iter().map(|binary| binary.as_ref().map_or_else(|error| error.code, |_| CL_SUCCESS)),
        );
        let mut binaries = decoded.into_iter().collect::<Result<Vec<_>>>()?;
        binaries.dedup();
        ensure!(binaries.len() == 1, CL_INVALID_BINARY, "all devices of a program must get the same binary");
        Ok(Program::new(context, devices, Origin::Binary(Arc::new(binaries.remove(0)))))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clCreateProgramWithBuiltInKernels(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    _names: In<u8>,
    errcode: Out<cl_int>,
) -> Handle<Program> {
    create(context, errcode, || {
        chosen_devices(&*context.get()?, &[], count, devices)?;
        bail!(CL_INVALID_VALUE, "the device has no built-in kernels")
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clRetainProgram(program: Handle<Program>) -> cl_int {
    retain(program)
}

#[unsafe(no_mangle)]
pub extern "C" fn clReleaseProgram(program: Handle<Program>) -> cl_int {
    release(program)
}

#[unsafe(no_mangle)]
pub extern "C" fn clSetProgramSpecializationConstant(
    program: Handle<Program>,
    id: cl_uint,
    size: usize,
    value: In<u8>,
) -> cl_int {
    status(program, || program.get()?.specialize(id, value.slice(size).unwrap_or_default()))
}

/// Builds are done when the call returns. The callback hears of every one that was attempted.
fn notify_after(result: Result<()>, program: Handle<Program>, notify: Notify, data: UserData) -> Result<()> {
    if let Some(notify) =
        notify.filter(|_| !result.as_ref().is_err_and(|error| error.code == CL_INVALID_OPERATION))
    {
        notify(program, data);
    }
    result
}

#[unsafe(no_mangle)]
pub extern "C" fn clBuildProgram(
    handle: Handle<Program>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: In<u8>,
    notify: Notify,
    data: UserData,
) -> cl_int {
    status(handle, || {
        let program = handle.get()?;
        let devices = chosen_devices(&program.context, &program.devices, count, devices)?;
        check_user_data(notify.is_some(), data)?;
        notify_after(program.build(&devices, options.text().unwrap_or_default()), handle, notify, data)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clCompileProgram(
    handle: Handle<Program>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: In<u8>,
    header_count: cl_uint,
    headers: In<Handle<Program>>,
    header_names: In<In<u8>>,
    notify: Notify,
    data: UserData,
) -> cl_int {
    status(handle, || {
        let program = handle.get()?;
        let devices = chosen_devices(&program.context, &program.devices, count, devices)?;
        check_user_data(notify.is_some(), data)?;
        let names = header_names.list(header_count, CL_INVALID_VALUE, "header_include_names")?;
        let headers = headers.list(header_count, CL_INVALID_VALUE, "input_headers")?;
        let headers = headers.iter().map(|header| header.get()).collect::<Result<Vec<_>>>()?;
        let headers = headers.iter().zip(names).map(|(header, name)| {
            let Origin::Source(source) = &header.origin else {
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
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clLinkProgram(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: In<u8>,
    input_count: cl_uint,
    inputs: In<Handle<Program>>,
    notify: Notify,
    data: UserData,
    errcode: Out<cl_int>,
) -> Handle<Program> {
    let mut handle = Handle::NULL;
    guard(context, errcode, || {
        let context = context.get()?;
        let devices = chosen_devices(&context, &context.devices, count, devices)?;
        check_user_data(notify.is_some(), data)?;
        let inputs = inputs.non_empty_list(input_count, "input_programs")?;
        let inputs = inputs.iter().map(|input| input.get()).collect::<Result<Vec<_>>>()?;
        let program = Arc::new(Program::new(context, devices, Origin::Link));
        let result = program.link(options.text().unwrap_or_default(), &inputs);
        if result.as_ref().is_err_and(|error| error.code != CL_LINK_PROGRAM_FAILURE) {
            return result;
        }
        // A failed link gives a program too, for its log.
        handle = program.publish()?;
        notify_after(result, handle, notify, data)
    });
    handle
}

#[unsafe(no_mangle)]
pub extern "C" fn clGetProgramInfo(
    handle: Handle<Program>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    status(handle, || {
        let (program, reply) = (handle.get()?, Reply(room, value, size));
        let binary = || match program.state().binary.clone() {
            Some(binary) => check_room(2 * binary.spirv_bytes()).map(|()| binary.encode()),
            None => Ok(Vec::new()),
        };
        let devices = program.devices.len();
        match (name, &program.origin) {
            (CL_PROGRAM_REFERENCE_COUNT, _) => reply.uint(handle.references()?),
            (CL_PROGRAM_CONTEXT, _) => reply.value(program.context.handle()),
            (CL_PROGRAM_NUM_DEVICES, _) => reply.uint(devices as cl_uint),
            (CL_PROGRAM_DEVICES, _) => reply.handles(&program.devices),
            (CL_PROGRAM_SOURCE, Origin::Source(source)) => reply.text(source),
            (CL_PROGRAM_SOURCE, _) => reply.text(""),
            (CL_PROGRAM_IL, Origin::Il(il)) => reply.list(il),
            (CL_PROGRAM_IL, _) => reply.empty(),
            (CL_PROGRAM_BINARY_SIZES, _) => reply.list(&vec![binary()?.len(); devices]),
            (CL_PROGRAM_BINARIES, _) => {
                reply.reserve(devices * size_of::<usize>())?;
                let binary = binary()?;
                let targets = value.cast::<Out<u8>>().as_input().slice(devices).unwrap_or_default();
                targets.iter().for_each(|target| target.set_all(binary.iter().copied()));
                Ok(())
            }
            (CL_PROGRAM_NUM_KERNELS, _) => reply.size(program.built()?.executable.kernels().len()),
            (CL_PROGRAM_KERNEL_NAMES, _) => reply.text(
                Vec::from_iter(
                    program.built()?.executable.kernels().iter().map(|kernel| &*kernel.info().name),
                )
                .join(";"),
            ),
            (CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, _) => {
                program.built().and_then(|_| reply.flag(false))
            }
            _ => reply.unknown(name),
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn clGetProgramBuildInfo(
    program: Handle<Program>,
    device: Handle<Device>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    status(program, || {
        let (program, reply) = (program.get()?, Reply(room, value, size));
        let device = device_in(&program.context, device)?;
        let state = program.state();
        let was_asked =
            device.ancestry().any(|device| state.devices.iter().any(|asked| std::ptr::eq(&**asked, device)));
        match name {
            CL_PROGRAM_BUILD_STATUS => reply.value(if was_asked { state.status } else { CL_BUILD_NONE }),
            CL_PROGRAM_BUILD_OPTIONS => reply.text(if was_asked { &state.options[..] } else { b"" }),
            CL_PROGRAM_BUILD_LOG => reply.text(if was_asked { &state.log } else { "" }),
            CL_PROGRAM_BINARY_TYPE => reply.uint(match state.binary.as_ref().map(|binary| binary.kind) {
                None => CL_PROGRAM_BINARY_TYPE_NONE,
                Some(BinaryKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                Some(BinaryKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
                Some(BinaryKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
            } as cl_uint),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                reply.size(state.built.as_ref().map_or(0, |built| built.executable.variable_bytes()))
            }
            _ => reply.unknown(name),
        }
    })
}
