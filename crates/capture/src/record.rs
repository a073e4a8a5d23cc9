//! Saves the launch that `WEFTCL_CAPTURE` names.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weftcl_builtins::Region;
use weftcl_device::{Launch, Outcome, Overseer};
use weftcl_exec::{Argument, Directory, LoadedProgram, printable};
use weftcl_frontend::Binary;
use weftcl_host::config::{CaptureRequest, names_kernel, settings, warn};
use weftcl_ir::{AddressSpace, ImageShape, KernelRole};
use weftcl_plan::OutOfResources;

use crate::*;

struct Recorder {
    request: &'static CaptureRequest,
    binary: Arc<Binary>,
}

/// What sees the launches of a program, if one is to be captured.
pub fn overseer(binary: &Arc<Binary>) -> Option<Arc<dyn Overseer>> {
    Some(Arc::new(Recorder { request: settings().capture.as_ref()?, binary: binary.clone() }))
}

impl Overseer for Recorder {
    fn takes_over(&self, launch: &Launch) -> bool {
        static SEEN: AtomicU64 = AtomicU64::new(0);
        names_kernel(&self.request.kernel, &launch.kernel().info().name)
            && SEEN.fetch_add(1, Relaxed) + 1 == self.request.number
    }

    fn run_whole(&self, launch: &Launch, outcome: &Outcome) -> Result<(), OutOfResources> {
        run_and_save(self.request, launch, &self.binary, outcome)
    }
}

/// A capture that cannot be saved gives a warning, and the program goes on.
fn run_and_save(
    request: &CaptureRequest,
    launch: &Launch,
    binary: &Binary,
    outcome: &Outcome,
) -> Result<(), OutOfResources> {
    let name = printable(&weftcl_host::demangled(&launch.kernel().info().name));
    let info = launch.kernel().info();
    if launch.kernel().enqueues()
        || info.role != KernelRole::Entry
        || info.parameters.iter().any(|it| it.handle.is_some())
    {
        warn(format_args!("cannot capture {name}, since a capture holds no pipe or device-side queue"));
        return launch.run_plainly(0..launch.unit_count(), outcome);
    }
    if has_changed_variables(launch.invocation().program) {
        warn(format_args!(
            "the capture of {name} lacks the program's variables, which earlier launches have changed"
        ));
    }
    let regions = launch.arguments().iter().filter_map(Argument::region);
    // SAFETY: a running launch holds the memory of its arguments.
    let memory = Arc::new(unsafe { LaunchMemory::new(regions, launch.directory().cloned()) });
    let directory = launch.directory().map(|_| memory.clone() as Arc<dyn Directory>);
    launch.with_directory(directory).run_plainly(0..launch.unit_count(), outcome)?;
    let path = settings().capture_file.clone().unwrap_or_else(|| request.usual_file());
    let capture = describe(launch, binary, &memory).ok_or(io::ErrorKind::OutOfMemory.into());
    match capture.and_then(|capture| save(&capture, &path)) {
        Ok(()) => {
            warn(format_args!("saved launch {} of kernel {name} in {}", request.number, path.display()))
        }
        Err(problem) => warn(format_args!("cannot save the capture in {}: {problem}", path.display())),
    }
    Ok(())
}

fn has_changed_variables(program: &LoadedProgram) -> bool {
    let mut plain = program
        .module
        .globals
        .iter()
        .filter(|(_, it)| it.space == AddressSpace::Global && it.relocations.is_empty());
    plain.any(|(id, global)| {
        // SAFETY: the program owns its variables.
        let present = unsafe { copy_of(program.variables[id]) }.unwrap_or_default();
        present
            .iter()
            .zip(global.contents.iter().chain(std::iter::repeat(&0)))
            .any(|(now, initial)| now != initial)
    })
}

/// An earlier file stays whole until the new one is.
fn save(capture: &Capture, path: &Path) -> io::Result<()> {
    let folder = std::path::absolute(path)?.with_file_name("");
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    weftcl_host::os::without_signals(|| {
        let mut out = BufWriter::new(&mut file);
        capture.write(&mut out).and_then(|()| out.flush())
    })?;
    file.persist(path).map(drop).map_err(|problem| problem.error)
}

fn describe(launch: &Launch, binary: &Binary, memory: &LaunchMemory) -> Option<Capture> {
    let after = memory.snapshot().filter(|_| memory.is_whole())?;
    let memories = merged(memory.take_initial()).into_iter().zip(merged(after));
    let memory = |((address, before), (_, after)): ((u64, Vec<u8>), (u64, Vec<u8>))| CapturedMemory {
        address,
        after: if after == before { Vec::new() } else { after },
        before,
    };
    let (range, info) = (launch.range(), launch.kernel().info());
    let [offset, global, local] =
        [range.offset, range.global, range.local].map(|it| it[..range.dimensions as usize].to_vec());
    let mut capture = Capture {
        kernel: info.name.clone(),
        range: CapturedRange { offset, global, local },
        memories: memories.map(memory).collect(),
        device: settings().profile.clone().unwrap_or("cpu".into()),
        sources: binary.portable_sources().unwrap_or_default(),
        binary: binary.encode(),
        ..Capture::default()
    };
    let arguments =
        info.parameters.iter().zip(launch.arguments()).map(|(parameter, argument)| CapturedArgument {
            name: parameter.name.clone(),
            type_name: parameter.type_name.clone(),
            value: value_of(argument, &capture),
        });
    capture.arguments = arguments.collect();
    capture.holds_addresses = launch.kernel().has_indirect_access() && {
        let values = launch
            .arguments()
            .iter()
            .filter_map(|it| if let Argument::Bytes(bytes) = it { Some(&bytes[..]) } else { None });
        let all =
            values.chain(capture.memories.iter().flat_map(|memory| [&memory.before[..], &memory.after]));
        all.flat_map(|bytes| bytes.as_chunks().0)
            .any(|&word| capture.locate(u64::from_le_bytes(word)).is_some())
    };
    Some(capture)
}

/// Joins the regions that overlap, and sorts all by address.
fn merged(snapshot: Snapshot) -> Vec<(u64, Vec<u8>)> {
    /// A region and its bytes, after its place in the snapshot.
    type Part = (usize, (Region, Vec<u8>));
    let mut parts = Vec::from_iter(snapshot.0.into_iter().enumerate());
    parts.sort_by_key(|(_, (region, _))| region.start());
    let mut groups: Vec<(u64, u64, Vec<Part>)> = Vec::new();
    for part @ (_, (region, _)) in parts {
        let end = region.start() + region.size();
        match groups.last_mut().filter(|group| region.start() < group.1) {
            Some(group) => {
                group.1 = group.1.max(end);
                group.2.push(part);
            }
            None => groups.push((region.start(), end, vec![part])),
        }
    }
    let join = |(start, end, mut parts): (u64, u64, Vec<Part>)| {
        if let [(_, (_, bytes))] = &mut parts[..] {
            return (start, std::mem::take(bytes));
        }
        let mut all = vec![0; (end - start) as usize];
        parts.sort_by_key(|part| part.0);
        for (_, (region, bytes)) in parts.iter().rev() {
            all[(region.start() - start) as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        (start, all)
    };
    groups.into_iter().map(join).collect()
}

fn value_of(argument: &Argument, capture: &Capture) -> CapturedValue {
    let place = argument
        .region()
        .filter(|region| region.size() > 0)
        .and_then(|region| capture.locate(region.start()));
    match (argument, place) {
        (Argument::Bytes(bytes), _) => CapturedValue::Bytes(bytes.to_vec()),
        (&Argument::Local(size), _) => CapturedValue::Local(size),
        (Argument::Sampler(sampler), _) => CapturedValue::Sampler(sampler.0 & 0xff),
        (_, None) => CapturedValue::Null,
        (Argument::Pointer { address, region, .. }, Some((memory, start))) => {
            let offset = address.wrapping_sub(region.start()).min(region.size()) as usize;
            CapturedValue::Pointer { memory, start, size: region.size() as usize, offset }
        }
        (Argument::Image(image), Some((memory, start))) => CapturedValue::Image(CapturedImage {
            memory,
            start,
            image_type: match image.shape {
                ImageShape::Line => ImageType::Image1d,
                ImageShape::Buffer => ImageType::Image1dBuffer,
                ImageShape::LineArray => ImageType::Image1dArray,
                ImageShape::Plane => ImageType::Image2d,
                ImageShape::PlaneArray => ImageType::Image2dArray,
                ImageShape::Volume => ImageType::Image3d,
            },
            extent: image.extent,
            row_pitch: image.row_pitch,
            slice_pitch: image.slice_pitch,
            channel_order: image.channel_order,
            channel_type: image.channel_type,
        }),
    }
}
