//! Kernels that read and write images of random formats, through random samplers, in and around their edges.

use fastrand::Rng;
use opencl_sys::*;
use weftcl_builtins::PixelFormat;
use weftcl_exec::NdRange;
use weftcl_ir::ImageShape;

use super::{Input, RandomCase};

/// Each with the suffix of its functions, and the type of its colours.
const TYPES: [(u32, &str, &str); 10] = [
    (CL_UNORM_INT8, "f", "float"),
    (CL_UNORM_INT16, "f", "float"),
    (CL_SNORM_INT8, "f", "float"),
    (CL_HALF_FLOAT, "f", "float"),
    (CL_FLOAT, "f", "float"),
    (CL_FLOAT, "f", "float"),
    (CL_SIGNED_INT8, "i", "int"),
    (CL_SIGNED_INT32, "i", "int"),
    (CL_UNSIGNED_INT16, "ui", "uint"),
    (CL_UNSIGNED_INT32, "ui", "uint"),
];

pub fn case(mut random: Rng) -> RandomCase {
    let (shape, name, extent, axes) = random
        .choice([
            (ImageShape::Plane, "image2d_t", [37, 6, 1], "xy"),
            (ImageShape::Plane, "image2d_t", [64, 5, 1], "xy"),
            (ImageShape::Line, "image1d_t", [40, 1, 1], "x"),
            (ImageShape::LineArray, "image1d_array_t", [40, 1, 5], "xy"),
            (ImageShape::PlaneArray, "image2d_array_t", [33, 4, 3], "xyzz"),
            (ImageShape::Volume, "image3d_t", [20, 5, 3], "xyzz"),
        ])
        .unwrap();
    let (channel_type, suffix, ty) = random.choice(TYPES).unwrap();
    let format = [random.choice([CL_R, CL_RG, CL_RGBA, CL_RGBA, CL_BGRA, CL_A]).unwrap(), channel_type];
    let bytes = PixelFormat::new(format[0], format[1]).unwrap().bytes * extent.iter().product::<usize>();
    // A clear bit in every other byte keeps floats and halves finite.
    let pixels = (0..bytes).map(|byte| random.u8(..) & if byte % 2 == 1 { 0xbf } else { 0xff }).collect();
    let (is_normalized, is_linear) = (random.bool(), suffix == "f" && random.bool());
    let addressing = 2 * random.u32(..if is_normalized { 5 } else { 3 });
    let place = match is_normalized || is_linear || random.bool() {
        true => format!(
            "(convert_float4(at) * 0.83f - 2.1f).{axes} * {}",
            if is_normalized { "0.06f" } else { "1" }
        ),
        false => format!("at.{axes}"),
    };
    let source = format!(
        "kernel void k(write_only {name} out, read_only {name} in, sampler_t sampler, global {ty}4 *colors) {{
         int4 own = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
         {ty}4 sum = get_image_width(in);
         for (int step = -1; step < 2; step++) {{
             int4 at = own + (int4)(step * 2, step, 0, 0);
             sum = sum / 64 + read_image{suffix}(in, sampler, {place}) * (step + 1);
         }}
         colors[get_global_linear_id()] = sum;
         write_image{suffix}(out, own.{axes}, sum); }}"
    );
    let reach = if shape == ImageShape::LineArray { [extent[0], extent[2], 1] } else { extent };
    let global = [reach[0] + random.choice([0, 0, 3]).unwrap(), reach[1], reach[2]];
    let inputs = vec![
        Input::Image(vec![0; bytes], shape, extent, format),
        Input::Image(pixels, shape, extent, format),
        Input::Sampler(u32::from(is_normalized) | addressing | if is_linear { 0x20 } else { 0x10 }),
        Input::Buffer(vec![0; 16 * global.iter().product::<usize>()]),
    ];
    RandomCase {
        source,
        range: NdRange { dimensions: 3, offset: [0; 3], global, local: [1; 3] },
        inputs,
        is_defined: true,
    }
}
