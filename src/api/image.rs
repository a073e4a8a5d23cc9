//! Creating and describing images.

use weftcl_ir::ImageShape;
use weftcl_profile::{Limits, profile};
use weftcl_runtime::{Backing, FORMATS, IMAGE_TYPES, ImageFormat, ImageLayout, machine};

use super::image_transfer::{image_area, layout_of};
use super::memory::{self, check_flags, check_host_pointer, inherit_flags};
use super::prelude::*;
use super::transfer::{Area, pitches};

fn shape_of(object_type: cl_mem_object_type, code: cl_int) -> Result<ImageShape> {
    let known = IMAGE_TYPES.iter().find(|(known, _)| *known == object_type);
    known.map(|&(_, shape)| shape).ok_or_else(|| error!(code, "{object_type:#x} is not a type of image"))
}

fn checked_extent(shape: ImageShape, description: &cl_image_desc) -> Result<[usize; 3]> {
    let cl_image_desc {
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: layers,
        ..
    } = *description;
    let Limits { image_2d: [across, down], image_3d, image_layers, image_buffer_pixels, .. } =
        profile().limits;
    let (extent, limits) = match shape {
        ImageShape::Line => ([width, 1, 1], [across, 1, 1]),
        ImageShape::Buffer => ([width, 1, 1], [image_buffer_pixels, 1, 1]),
        ImageShape::LineArray => ([width, 1, layers], [across, 1, image_layers]),
        ImageShape::Plane => ([width, height, 1], [across, down, 1]),
        ImageShape::PlaneArray => ([width, height, layers], [across, down, image_layers]),
        ImageShape::Volume => ([width, height, depth], image_3d),
    };
    ensure!(!extent.contains(&0), CL_INVALID_IMAGE_SIZE, "the image's size {extent:?} has a zero");
    ensure!(
        (0..3).all(|d| extent[d] <= limits[d]),
        CL_INVALID_IMAGE_SIZE,
        "the image's size {extent:?} is above the {limits:?} that {} allows",
        profile()
    );
    Ok(extent)
}

/// The object whose memory the image is to share, if there is one.
fn parent_of(
    context: &Arc<Context>,
    layout: &ImageLayout,
    handle: Handle<Memory>,
) -> Result<Option<Arc<Memory>>> {
    if handle.is_null() && layout.shape != ImageShape::Buffer {
        return Ok(None);
    }
    let parent = handle.get_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
    ensure!(
        layout.shape != ImageShape::Plane
            || profile().version.0 == 2
            || profile().offers("cl_khr_image2d_from_buffer"),
        CL_INVALID_OPERATION,
        "{} cannot make a 2D image from another object",
        profile()
    );
    let suits = match (layout.shape, parent.image) {
        (ImageShape::Buffer | ImageShape::Plane, None) => true,
        (ImageShape::Plane, Some(theirs)) => {
            theirs.shape == ImageShape::Plane && theirs.extent == layout.extent
        }
        _ => false,
    };
    ensure!(
        suits && Arc::ptr_eq(&parent.context, context),
        CL_INVALID_IMAGE_DESCRIPTOR,
        "this image cannot be made from that memory object"
    );
    if let Some(theirs) = parent.image {
        let mut orders = [theirs.format.order, layout.format.order];
        orders.sort_unstable();
        let is_view = orders[0] == orders[1] || matches!(orders, [CL_RGBA, CL_sRGBA] | [CL_R, CL_DEPTH]);
        ensure!(
            is_view && theirs.format.channel_type == layout.format.channel_type,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "{:?} cannot view an image of {:?}",
            layout.format,
            theirs.format
        );
    }
    Ok(Some(parent))
}

/// An image keeps the pitches that it is made with, since the application may ask for them and map it.
fn checked_pitches(
    layout: &ImageLayout,
    description: &cl_image_desc,
    parent: Option<&Memory>,
    host: In<u8>,
) -> Result<[usize; 2]> {
    if let Some(theirs) = parent.and_then(|parent| parent.image) {
        return Ok([theirs.row_pitch, theirs.slice_pitch]);
    }
    let given =
        [description.image_row_pitch, if layout.has_slices() { description.image_slice_pitch } else { 0 }];
    ensure!(
        given == [0; 2] || !host.is_null() || parent.is_some(),
        CL_INVALID_IMAGE_DESCRIPTOR,
        "pitches are given without host_ptr"
    );
    let buffer = parent.filter(|_| layout.shape == ImageShape::Plane);
    let code =
        if buffer.is_some() { CL_INVALID_IMAGE_FORMAT_DESCRIPTOR } else { CL_INVALID_IMAGE_DESCRIPTOR };
    let ImageLayout { pixel_size, extent: [width, height, depth], .. } = *layout;
    let [row, slice] = pitches(given, [width * pixel_size, height, depth], code)?;
    ensure!(row.is_multiple_of(pixel_size), code, "the row pitch {row} is not a whole number of pixels");
    ensure!(
        buffer.is_none_or(|buffer| buffer.address().is_multiple_of(pixel_size)),
        code,
        "the buffer's memory is not aligned to a pixel of {pixel_size} bytes"
    );
    let alignment = profile().limits.pitch_alignment;
    ensure!(
        buffer.is_none() || row.is_multiple_of(alignment * pixel_size),
        code,
        "the row pitch {row} is no multiple of the {alignment} pixels that {} needs",
        profile()
    );
    Ok([row, slice])
}

fn new_image(
    context: Handle<Context>,
    properties: In<u64>,
    flags: cl_mem_flags,
    format: In<ImageFormat>,
    description: Option<cl_image_desc>,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    let context = context.get()?;
    ensure!(profile().offers("__opencl_c_images"), CL_INVALID_OPERATION, "{} has no images", profile());
    let properties = properties.properties(&[], CL_INVALID_PROPERTY)?;
    check_flags(flags)?;
    let format =
        format.get().ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format is null"))?;
    let pixel_size = format
        .pixel_size()
        .ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "{format:x?} is not a format"))?;
    let description = description.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "image_desc is null"))?;
    let shape = shape_of(description.image_type, CL_INVALID_IMAGE_DESCRIPTOR)?;
    ensure!(
        description.num_mip_levels == 0 && description.num_samples == 0,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "images have no mipmaps or samples"
    );
    let extent = checked_extent(shape, &description)?;
    let row_pitch = extent[0] * pixel_size;
    let mut layout =
        ImageLayout { format, shape, pixel_size, extent, row_pitch, slice_pitch: row_pitch * extent[1] };

    let parent = parent_of(&context, &layout, Handle::from_address(description.buffer.addr()))?;
    ensure!(
        parent.as_ref().is_none_or(|parent| parent.flags & !flags & CL_MEM_IMMUTABLE_EXT == 0),
        CL_INVALID_VALUE,
        "an image made from an immutable object must be immutable too"
    );
    let flags = parent.as_ref().map_or(Ok(flags), |parent| inherit_flags(flags, parent))?;
    check_host_pointer(if parent.is_some() { 0 } else { flags }, host)?;
    ensure!(
        format.is_supported(shape, flags),
        CL_IMAGE_FORMAT_NOT_SUPPORTED,
        "{} does not support {format:x?} for this image",
        profile()
    );

    [layout.row_pitch, layout.slice_pitch] = checked_pitches(&layout, &description, parent.as_deref(), host)?;
    let size = layout.slice_pitch.saturating_mul(extent[2]);
    ensure!(
        size <= machine().max_allocation(),
        CL_MEM_OBJECT_ALLOCATION_FAILURE,
        "an image of {size} bytes is too large"
    );
    let is_copied = parent.is_none() && flags & CL_MEM_COPY_HOST_PTR != 0;
    let backing = match parent {
        Some(parent) if size > parent.size() => {
            bail!(CL_INVALID_IMAGE_SIZE, "the image has {size} bytes, and its buffer {}", parent.size())
        }
        Some(parent) => Backing::View { parent, offset: 0 },
        None => memory::backing(&context, flags, host, size, CL_INVALID_IMAGE_SIZE)?,
    };
    // SAFETY: the size covers the layout. The backing was allocated or checked for it, or the application vouches.
    let mut image = unsafe { Memory::new(context.clone(), flags, backing, size, Some(layout)) };
    image.properties = properties.0;
    let image = Arc::new(image);
    if is_copied {
        Area::initialize(&image, |operands, image| {
            let (pixels, pitches) =
                (image_area(image, [0; 3], extent)?, [layout.row_pitch, layout.slice_pitch]);
            Ok([Area::at_pointer(operands, host, [0; 3], pitches, pixels.extent())?, pixels])
        })?;
    }
    image.publish()
}

#[entry_point]
fn clCreateImageWithProperties(
    context: Handle<Context>,
    properties: In<u64>,
    flags: cl_mem_flags,
    format: In<ImageFormat>,
    description: In<cl_image_desc>,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    new_image(context, properties, flags, format, description.get(), host)
}

#[entry_point]
fn clCreateImage(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<ImageFormat>,
    description: In<cl_image_desc>,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    clCreateImageWithProperties(context, In::NULL, flags, format, description, host)
}

/// The calls of OpenCL 1.0 have no descriptor, so its faults count as faults of size.
fn new_old_image(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<ImageFormat>,
    image_type: cl_mem_object_type,
    [image_width, image_height, image_depth]: [usize; 3],
    [image_row_pitch, image_slice_pitch]: [usize; 2],
    host: In<u8>,
) -> Result<Handle<Memory>> {
    let description = cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        image_array_size: 0,
        image_row_pitch,
        image_slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    };
    new_image(context, In::NULL, flags, format, Some(description), host).map_err(|mut error| {
        if error.code == CL_INVALID_IMAGE_DESCRIPTOR {
            error.code = CL_INVALID_IMAGE_SIZE;
        }
        error
    })
}

#[entry_point]
fn clCreateImage2D(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<ImageFormat>,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    new_old_image(context, flags, format, CL_MEM_OBJECT_IMAGE2D, [width, height, 1], [row_pitch, 0], host)
}

#[entry_point]
fn clCreateImage3D(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<ImageFormat>,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: In<u8>,
) -> Result<Handle<Memory>> {
    ensure!(depth > 1, CL_INVALID_IMAGE_SIZE, "the depth is {depth}, and must be above 1");
    new_old_image(
        context,
        flags,
        format,
        CL_MEM_OBJECT_IMAGE3D,
        [width, height, depth],
        [row_pitch, slice_pitch],
        host,
    )
}

#[entry_point]
fn clGetSupportedImageFormats(
    context: Handle<Context>,
    flags: cl_mem_flags,
    object_type: cl_mem_object_type,
    room: cl_uint,
    formats: Out<ImageFormat>,
    count: Out<cl_uint>,
) -> Result<()> {
    context.get()?;
    check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
    let shape = shape_of(object_type, CL_INVALID_VALUE)?;
    ensure!(formats.is_null() || room > 0, CL_INVALID_VALUE, "num_entries is zero");
    let is_possible =
        flags & CL_MEM_KERNEL_READ_AND_WRITE == 0 || profile().offers("__opencl_c_read_write_images");
    let supported =
        || FORMATS.iter().copied().filter(|format| is_possible && format.is_supported(shape, flags));
    // SAFETY: there is room for that many.
    unsafe { formats.set_all(supported().take(room as usize)) };
    count.set(supported().count() as cl_uint);
    Ok(())
}

#[entry_point]
fn clGetImageInfo(image: Handle<Memory>, name: cl_uint, reply: Reply) -> Result<()> {
    use ImageShape::{LineArray, Plane, PlaneArray, Volume};
    let image = image.get()?;
    let layout = layout_of(&image)?;
    let for_shapes = |shapes: &[ImageShape], value| if shapes.contains(&layout.shape) { value } else { 0 };
    match name {
        CL_IMAGE_FORMAT => reply.value(layout.format),
        CL_IMAGE_ELEMENT_SIZE => reply.size(layout.pixel_size),
        CL_IMAGE_ROW_PITCH => reply.size(layout.row_pitch),
        CL_IMAGE_SLICE_PITCH => reply.size(if layout.has_slices() { layout.slice_pitch } else { 0 }),
        CL_IMAGE_WIDTH => reply.size(layout.extent[0]),
        CL_IMAGE_HEIGHT => reply.size(for_shapes(&[Plane, PlaneArray, Volume], layout.extent[1])),
        CL_IMAGE_DEPTH => reply.size(for_shapes(&[Volume], layout.extent[2])),
        CL_IMAGE_ARRAY_SIZE => reply.size(for_shapes(&[LineArray, PlaneArray], layout.extent[2])),
        CL_IMAGE_BUFFER => reply.value(Handle::of(image.parent().filter(|parent| parent.image.is_none()))),
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => reply.uint(0),
        _ => reply.unknown(name),
    }
}
