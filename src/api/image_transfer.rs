//! Commands on images. Enqueueing and recording both build their commands here.

use weftcl_builtins::PixelFormat;
use weftcl_host::cpu::DefaultFloatMode;
use weftcl_ir::ImageShape;
use weftcl_runtime::ImageLayout;

use super::memory::{self, memory_in};
use super::prelude::*;
use super::transfer::{Area, Triple, buffer_in, extent_of, tight_pitches};

pub fn layout_of(image: &Memory) -> Result<ImageLayout> {
    image.image.ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "the memory object is a buffer, not an image"))
}

/// A box of pixels, with an array's layers in the third place.
pub fn image_area(image: &HeldMemory, origin: [usize; 3], region: [usize; 3]) -> Result<Area> {
    let layout = layout_of(image)?;
    let fits = (0..3).all(|d| origin[d].saturating_add(region[d]) <= layout.extent[d]);
    ensure!(
        fits,
        CL_INVALID_VALUE,
        "the region {region:?} at {origin:?} is outside the image of {:?}",
        layout.extent
    );
    let in_bytes = |[x, y, z]: [usize; 3]| [x * layout.pixel_size, y, z];
    Area::of(image, in_bytes(origin), [layout.row_pitch, layout.slice_pitch], in_bytes(region))
}

struct PixelBox {
    image: HeldMemory,
    layout: ImageLayout,
    area: Area,
}

/// A box as the application gives it, where a 1D array has its layers in the second place.
fn pixels(
    operands: &mut MemoryHolder<'_>,
    (image, origin): (Handle<Memory>, Triple),
    region: Triple,
) -> Result<PixelBox> {
    let image = memory_in(operands, image)?;
    let layout = layout_of(&image)?;
    let arrange =
        |[x, y, z]: [usize; 3]| if layout.shape == ImageShape::LineArray { [x, z, y] } else { [x, y, z] };
    let area = image_area(&image, arrange(origin.require("an origin")?), arrange(extent_of(region)?))?;
    Ok(PixelBox { image, layout, area })
}

fn exchange(
    operands: &mut MemoryHolder<'_>,
    access: cl_map_flags,
    image: (Handle<Memory>, Triple),
    region: Triple,
    [row_pitch, slice_pitch]: [usize; 2],
    host: In<u8>,
) -> Result<Action> {
    let PixelBox { image, layout, area } = pixels(operands, image, region)?;
    ensure!(
        layout.has_slices() || slice_pitch == 0,
        CL_INVALID_VALUE,
        "the slice pitch is {slice_pitch}, and must be zero for a 1D or 2D image"
    );
    let pitches = tight_pitches([row_pitch, slice_pitch], area.extent(), CL_INVALID_VALUE)?;
    let host = Area::at_pointer(operands, host, [0; 3], pitches, area.extent())?;
    area.exchange(&image, access, host)
}

pub fn copy(
    operands: &mut MemoryHolder<'_>,
    source: (Handle<Memory>, Triple),
    target: (Handle<Memory>, Triple),
    region: Triple,
) -> Result<Action> {
    // Handles come first: with the old form of command buffers, a bad one tells that the pointers are not real.
    target.0.get()?;
    let (from, to) = (pixels(operands, source, region)?, pixels(operands, target, region)?);
    ensure!(
        from.layout.format == to.layout.format,
        CL_IMAGE_FORMAT_MISMATCH,
        "the formats {:x?} and {:x?} differ",
        from.layout.format,
        to.layout.format
    );
    from.area.layers_as_rows().copy_to(to.area.layers_as_rows())
}

/// The pixels, and their tightly packed place in the buffer.
fn with_buffer(
    operands: &mut MemoryHolder<'_>,
    image: (Handle<Memory>, Triple),
    (buffer, offset): (Handle<Memory>, usize),
    region: Triple,
) -> Result<(Area, Area)> {
    let buffer = buffer_in(operands, buffer)?;
    let PixelBox { image, layout, area } = pixels(operands, image, region)?;
    let is_own = layout.shape == ImageShape::Buffer
        && image.parent().is_some_and(|parent| Arc::ptr_eq(parent, &buffer));
    ensure!(!is_own, CL_INVALID_MEM_OBJECT, "the image was made from the very buffer");
    let extent = area.extent();
    Ok((area, Area::of(&buffer, [offset, 0, 0], [extent[0], extent[0] * extent[1]], extent)?))
}

pub fn copy_to_buffer(
    operands: &mut MemoryHolder<'_>,
    image: (Handle<Memory>, Triple),
    buffer: (Handle<Memory>, usize),
    region: Triple,
) -> Result<Action> {
    with_buffer(operands, image, buffer, region).and_then(|(pixels, bytes)| pixels.command_to(bytes))
}

pub fn copy_from_buffer(
    operands: &mut MemoryHolder<'_>,
    buffer: (Handle<Memory>, usize),
    image: (Handle<Memory>, Triple),
    region: Triple,
) -> Result<Action> {
    with_buffer(operands, image, buffer, region).and_then(|(pixels, bytes)| bytes.command_to(pixels))
}

pub fn fill(
    operands: &mut MemoryHolder<'_>,
    image: (Handle<Memory>, Triple),
    color: In<u32>,
    region: Triple,
) -> Result<Action> {
    let PixelBox { layout, area, .. } = pixels(operands, image, region)?;
    color.require("fill_color")?;
    let channels = if layout.format.order == CL_DEPTH { 1 } else { 4 };
    // SAFETY: a colour has one channel for a depth image, and four for any other.
    let mut given = unsafe { List::new(&color, channels) }.iter();
    let color = std::array::from_fn(|_| given.next().unwrap_or(0));
    let format = PixelFormat::new(layout.format.order, layout.format.channel_type)
        .expect("the device knows every supported format");
    let _mode = DefaultFloatMode::enter();
    area.fill(&format.pack(color)[..layout.pixel_size])
}

#[entry_point]
fn clEnqueueReadImage(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    origin: Triple,
    region: Triple,
    row_pitch: usize,
    slice_pitch: usize,
    host: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    enqueue.run(CL_COMMAND_READ_IMAGE, |operands| {
        exchange(operands, CL_MAP_READ, (image, origin), region, [row_pitch, slice_pitch], host)
    })
}

#[entry_point]
fn clEnqueueWriteImage(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    origin: Triple,
    region: Triple,
    row_pitch: usize,
    slice_pitch: usize,
    host: In<u8>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    enqueue.run(CL_COMMAND_WRITE_IMAGE, |operands| {
        exchange(operands, CL_MAP_WRITE, (image, origin), region, [row_pitch, slice_pitch], host)
    })
}

#[entry_point]
fn clEnqueueCopyImage(
    queue: Handle<Queue>,
    source: Handle<Memory>,
    target: Handle<Memory>,
    source_origin: Triple,
    target_origin: Triple,
    region: Triple,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_COPY_IMAGE, |operands| {
        copy(operands, (source, source_origin), (target, target_origin), region)
    })
}

#[entry_point]
fn clEnqueueCopyImageToBuffer(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    buffer: Handle<Memory>,
    origin: Triple,
    region: Triple,
    offset: usize,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_COPY_IMAGE_TO_BUFFER, |operands| {
        copy_to_buffer(operands, (image, origin), (buffer, offset), region)
    })
}

#[entry_point]
fn clEnqueueCopyBufferToImage(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    image: Handle<Memory>,
    offset: usize,
    origin: Triple,
    region: Triple,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, wait_list, event)?;
    enqueue.run(CL_COMMAND_COPY_BUFFER_TO_IMAGE, |operands| {
        copy_from_buffer(operands, (buffer, offset), (image, origin), region)
    })
}

#[entry_point]
fn clEnqueueFillImage(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    color: In<u32>,
    origin: Triple,
    region: Triple,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    Enqueue::new(queue, wait_list, event)?
        .run(CL_COMMAND_FILL_IMAGE, |operands| fill(operands, (image, origin), color, region))
}

#[entry_point]
fn clEnqueueMapImage(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: Triple,
    region: Triple,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    wait_list: List<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<usize> {
    let enqueue = Enqueue::new(queue, wait_list, event)?.blocking(blocking);
    memory::map(&enqueue, CL_COMMAND_MAP_IMAGE, flags, |operands| {
        let PixelBox { image, layout, area } = pixels(operands, (image, origin), region)?;
        memory::check_map(&image, flags, &area)?;
        let lacks_pitch = row_pitch.is_null() || (layout.has_slices() && slice_pitch.is_null());
        ensure!(!lacks_pitch, CL_INVALID_VALUE, "the pointer for a pitch of this image is null");
        row_pitch.set(layout.row_pitch);
        slice_pitch.set(if layout.has_slices() { layout.slice_pitch } else { 0 });
        Ok((image, area))
    })
}
