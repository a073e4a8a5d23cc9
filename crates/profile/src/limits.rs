//! The limits that the driver enforces, taken from a profile's answers.

use crate::Answers;

/// A bit of `CL_DEVICE_SVM_CAPABILITIES`.
pub(crate) const FINE_GRAIN_SYSTEM: u64 = 1 << 2;

/// The CPU refuses only what it cannot do, so it has `usize::MAX` for limits that it merely reports.
#[derive(Clone, Debug)]
pub struct Limits {
    pub group_size: usize,
    pub item_sizes: [usize; 3],
    pub local_bytes: usize,
    pub constant_bytes: usize,
    pub constant_arguments: usize,
    pub parameter_bytes: usize,
    pub variable_bytes: usize,
    /// The read-only, write-only and read-write images, and the samplers, among a kernel's arguments.
    pub image_arguments: [usize; 3],
    pub samplers: usize,
    /// The CPU's memory is the machine's.
    pub global_bytes: Option<u64>,
    pub allocation_bytes: Option<usize>,
    pub sub_buffer_alignment: usize,
    pub image_2d: [usize; 2],
    pub image_3d: [usize; 3],
    pub image_layers: usize,
    pub image_buffer_pixels: usize,
    /// In pixels, for an image that is made from a buffer.
    pub pitch_alignment: usize,
    pub has_non_uniform_groups: bool,
    /// Kernels may reach all of the host's memory.
    pub has_system_svm: bool,
    pub pipe_arguments: usize,
    pub device_events: usize,
}

impl Limits {
    pub(crate) fn new(answers: &Answers, is_strict: bool) -> Limits {
        let size = |name: &str| answers.number(&["CL_DEVICE_", name].concat()) as usize;
        let strict = |name: &str| if is_strict { size(name) } else { usize::MAX };
        let item_sizes = answers.sizes("CL_DEVICE_MAX_WORK_ITEM_SIZES");
        Limits {
            group_size: size("MAX_WORK_GROUP_SIZE"),
            item_sizes: [0, 1, 2].map(|axis| item_sizes.get(axis).map_or(1, |&size| size as usize)),
            local_bytes: size("LOCAL_MEM_SIZE"),
            constant_bytes: strict("MAX_CONSTANT_BUFFER_SIZE"),
            constant_arguments: strict("MAX_CONSTANT_ARGS"),
            parameter_bytes: strict("MAX_PARAMETER_SIZE"),
            variable_bytes: strict("MAX_GLOBAL_VARIABLE_SIZE"),
            image_arguments: ["MAX_READ_IMAGE_ARGS", "MAX_WRITE_IMAGE_ARGS", "MAX_READ_WRITE_IMAGE_ARGS"]
                .map(strict),
            samplers: strict("MAX_SAMPLERS"),
            global_bytes: is_strict.then(|| size("GLOBAL_MEM_SIZE") as u64),
            allocation_bytes: is_strict.then(|| size("MAX_MEM_ALLOC_SIZE")),
            sub_buffer_alignment: (size("MEM_BASE_ADDR_ALIGN") / 8).max(1),
            image_2d: ["IMAGE2D_MAX_WIDTH", "IMAGE2D_MAX_HEIGHT"].map(size),
            image_3d: ["IMAGE3D_MAX_WIDTH", "IMAGE3D_MAX_HEIGHT", "IMAGE3D_MAX_DEPTH"].map(size),
            image_layers: size("IMAGE_MAX_ARRAY_SIZE"),
            image_buffer_pixels: size("IMAGE_MAX_BUFFER_SIZE"),
            pitch_alignment: size("IMAGE_PITCH_ALIGNMENT").max(1),
            has_non_uniform_groups: size("NON_UNIFORM_WORK_GROUP_SUPPORT") != 0,
            has_system_svm: answers.number("CL_DEVICE_SVM_CAPABILITIES") & FINE_GRAIN_SYSTEM != 0,
            pipe_arguments: strict("MAX_PIPE_ARGS"),
            device_events: size("MAX_ON_DEVICE_EVENTS"),
        }
    }
}
