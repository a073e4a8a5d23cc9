//! What the device says of itself, which limits it enforces, and how it behaves. That is the CPU's own profile, unless
//! `WEFTCL_PROFILE` names a GPU to stand in for. `docs/gpus.md` is the manual.

mod answers;
mod behaviour;
mod file;
mod limits;
mod queries;
#[cfg(test)]
mod tests;

use std::fmt;

use once_cell::sync::Lazy;
use weftcl_host::config::{settings, warn};

pub use self::answers::{Answer, Answers};
pub use self::behaviour::Behaviour;
use self::file::Fields;
pub use self::limits::Limits;

/// The names of the built-in profiles, and their files.
pub const BUILT_IN: [(&str, &str); 6] = [
    ("nvidia", include_str!("../profiles/nvidia.json")),
    ("amd", include_str!("../profiles/amd.json")),
    ("intel", include_str!("../profiles/intel.json")),
    ("apple", include_str!("../profiles/apple.json")),
    ("mobile", include_str!("../profiles/mobile.json")),
    ("minimal", include_str!("../profiles/minimal.json")),
];
const CPU: &str = include_str!("../profiles/cpu.json");

/// A word in a vendor's name, and the built-in profile whose behaviour its devices get.
const MAKERS: [(&str, &str); 8] = [
    ("nvidia", "nvidia"),
    ("advanced micro devices", "amd"),
    ("amd", "amd"),
    ("intel", "intel"),
    ("apple", "apple"),
    ("arm", "mobile"),
    ("qualcomm", "mobile"),
    ("imagination", "mobile"),
];

/// A file without these describes no device.
const NEEDED: [&str; 6] = [
    "CL_DEVICE_NAME",
    "CL_DEVICE_VERSION",
    "CL_DEVICE_EXTENSIONS",
    "CL_DEVICE_MAX_WORK_GROUP_SIZE",
    "CL_DEVICE_MAX_WORK_ITEM_SIZES",
    "CL_DEVICE_MAX_MEM_ALLOC_SIZE",
];

/// OpenCL C 2.0 has these without saying so.
const FEATURES_OF_2_0: &str = "3d_image_writes atomic_order_acq_rel atomic_order_seq_cst atomic_scope_device \
    atomic_scope_all_devices device_enqueue generic_address_space pipes program_scope_global_variables read_write_images \
    work_group_collective_functions";

#[derive(Clone, Debug)]
pub struct DeviceProfile {
    /// As the user gave it. The CPU's own profile has none.
    pub name: Option<String>,
    /// Where its facts come from.
    pub source: String,
    pub answers: Answers,
    pub limits: Limits,
    pub behaviour: Behaviour,
    /// The major and minor version of OpenCL.
    pub version: (u32, u32),
}

/// Serves as the subject of a refusal: "the device", or "the profile nvidia".
impl fmt::Display for DeviceProfile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(out, "the profile {name}"),
            None => out.write_str("the device"),
        }
    }
}

static CURRENT: Lazy<(DeviceProfile, Option<String>)> =
    Lazy::new(|| match settings().profile.as_deref().map(DeviceProfile::load) {
        None => (DeviceProfile::cpu(), None),
        Some(Ok(profile)) => (profile, None),
        Some(Err(problem)) => {
            warn(format_args!("there is no device, because {problem}"));
            (DeviceProfile::cpu(), Some(problem))
        }
    });

#[inline]
pub fn profile() -> &'static DeviceProfile {
    &CURRENT.0
}

/// Why the profile that was asked for cannot be used. The CPU's own would then pass what the GPU fails.
pub fn problem() -> Option<&'static str> {
    CURRENT.1.as_deref()
}

fn built_in(name: &str) -> Option<Fields> {
    let text = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1;
    Some(file::device_in(text, None).expect("the built-in profiles are valid"))
}

/// The number in "OpenCL 3.0 CUDA" or "OpenCL C 1.2".
fn version_in(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split(' ').find_map(|word| word.split_once('.'))?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

impl DeviceProfile {
    fn cpu() -> DeviceProfile {
        let add_system_svm = |answers: &mut Answers| {
            let added = if settings().system_svm { limits::FINE_GRAIN_SYSTEM } else { 0 };
            answers.adjust("CL_DEVICE_SVM_CAPABILITIES", |bits| bits | added);
        };
        let fields = file::device_in(CPU, None)
            .and_then(|fields| DeviceProfile::new(None, &[&fields], add_system_svm));
        fields.expect("the CPU's profile is valid")
    }

    /// Takes the name of a built-in profile, or the path of a file.
    pub fn load(name: &str) -> Result<DeviceProfile, String> {
        let fields = built_in(name).map_or_else(|| file::read(name), Ok);
        let profile = fields.and_then(|fields| DeviceProfile::of_device(name, &fields));
        profile.map_err(|problem| format!("the profile {name:?} cannot be used: {problem}"))
    }

    /// What a device does not answer is the least that the specification allows, and it behaves like its maker's.
    fn of_device(name: &str, device: &Fields) -> Result<DeviceProfile, String> {
        if let Some(missing) = NEEDED.into_iter().find(|&query| !device.contains_key(query)) {
            return Err(format!("its device has no {missing}"));
        }
        let vendor =
            device.get("CL_DEVICE_VENDOR").and_then(|it| it.as_str()).unwrap_or_default().to_lowercase();
        let maker = MAKERS.iter().find(|(word, _)| vendor.contains(word)).map_or("amd", |maker| maker.1);
        let behaviour = Fields::from_iter(built_in(maker).and_then(|mut it| it.remove_entry("behaviour")));
        let least = built_in("minimal").unwrap_or_default();
        DeviceProfile::new(Some(name.into()), &[&least, &behaviour, device], hide_what_the_driver_lacks)
    }

    /// Later layers win.
    fn new(
        name: Option<String>,
        layers: &[&Fields],
        adjust: fn(&mut Answers),
    ) -> Result<DeviceProfile, String> {
        let (mut answers, mut behaviour) = (Answers::default(), Behaviour::default());
        for layer in layers {
            answers.add(layer)?;
            layer.get("behaviour").map(|fields| behaviour.add(fields)).transpose()?;
        }
        adjust(&mut answers);
        let text = answers.text("CL_DEVICE_VERSION");
        let version = version_in(text).ok_or_else(|| format!("CL_DEVICE_VERSION cannot be {text:?}"))?;
        if version.0 == 2 {
            answers.adjust("CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT", |_| 1);
        }
        let limits = Limits::new(&answers, name.is_some());
        if limits.group_size == 0 || limits.item_sizes.contains(&0) {
            return Err("its work-groups have no room for a work-item".into());
        }
        let source = layers.last().and_then(|layer| layer.get("source")?.as_str()).unwrap_or("clinfo").into();
        Ok(DeviceProfile { name, source, answers, limits, behaviour, version })
    }

    /// Whether it stands in for another device.
    #[inline]
    pub fn is_stand_in(&self) -> bool {
        self.name.is_some()
    }

    /// Whether buffers and images have storage that the host does not see.
    pub fn has_separate_memory(&self) -> bool {
        self.answers.number("CL_DEVICE_HOST_UNIFIED_MEMORY") == 0
    }

    /// Whether it has an extension or a feature of OpenCL C. The CPU has all that the driver implements.
    pub fn offers(&self, name: &str) -> bool {
        let Some(feature) = name.strip_prefix("__opencl_c_") else {
            return !self.is_stand_in()
                || self.answers.text("CL_DEVICE_EXTENSIONS").split(' ').any(|it| it == name);
        };
        match feature {
            _ if !self.is_stand_in() => true,
            "images" => self.answers.number("CL_DEVICE_IMAGE_SUPPORT") != 0,
            "int64" => true,
            "fp64" => self.offers("cl_khr_fp64"),
            "3d_image_writes" => self.offers("cl_khr_3d_image_writes"),
            _ if self.version.0 >= 3 => {
                self.answers.names("CL_DEVICE_OPENCL_C_FEATURES").iter().any(|it| it == name)
            }
            "subgroups" => self.offers("cl_khr_subgroups"),
            _ => self.version.0 == 2 && FEATURES_OF_2_0.split(' ').any(|it| it == feature),
        }
    }

    /// The highest version of OpenCL C that has all of the earlier ones.
    pub fn language_version(&self) -> (u32, u32) {
        version_in(self.answers.text("CL_DEVICE_OPENCL_C_VERSION")).unwrap_or((1, 2))
    }

    pub fn has_language(&self, language: (u32, u32)) -> bool {
        language <= self.language_version() || language.0 >= 3 && language <= self.version
    }

    /// The whole profile, as a file that [`DeviceProfile::load`] reads.
    pub fn to_json(&self) -> String {
        let mut fields = self.answers.to_json();
        fields.insert("weftcl_profile".into(), file::FORMAT.into());
        fields.insert("source".into(), self.source.clone().into());
        fields.insert("behaviour".into(), self.behaviour.to_json());
        format!("{:#}\n", serde_json::Value::Object(fields))
    }
}

/// The CPU's own profile states what the driver can do.
fn hide_what_the_driver_lacks(answers: &mut Answers) {
    let own = DeviceProfile::cpu().answers;
    for name in ["CL_DEVICE_MAX_WORK_GROUP_SIZE", "CL_DEVICE_LOCAL_MEM_SIZE", "CL_DEVICE_PRINTF_BUFFER_SIZE"]
    {
        answers.adjust(name, |size| size.min(own.number(name)));
    }
    for name in ["CL_DEVICE_MAX_WORK_ITEM_SIZES", "CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD"] {
        answers.adjust(name, |size| size.min(own.number("CL_DEVICE_MAX_WORK_GROUP_SIZE")));
    }
    for name in [
        "CL_DEVICE_SVM_CAPABILITIES",
        "CL_DEVICE_QUEUE_ON_HOST_PROPERTIES",
        "CL_DEVICE_EXECUTION_CAPABILITIES",
    ] {
        answers.adjust(name, |bits| bits & own.number(name));
    }
    // Pixels are addressed with 32 bits.
    for name in
        ["2D_MAX_WIDTH", "2D_MAX_HEIGHT", "3D_MAX_WIDTH", "3D_MAX_HEIGHT", "3D_MAX_DEPTH", "_MAX_ARRAY_SIZE"]
    {
        answers.adjust(&format!("CL_DEVICE_IMAGE{name}"), |size| size.min(1 << 16));
    }
    answers.adjust("CL_DEVICE_IMAGE_MAX_BUFFER_SIZE", |size| size.min(1 << 28));
}
