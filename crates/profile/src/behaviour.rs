//! What no query tells of a device.

use serde_json::{Value, json};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Behaviour {
    /// The most private memory of a work-item.
    pub private_bytes: u64,
    /// That of a kernel which requires none.
    pub sub_group_size: u64,
    /// The most that `CL_KERNEL_WORK_GROUP_SIZE` says, though larger groups run. Zero sets no limit.
    pub reported_group_size: u64,
    /// The work-items of a sub-group make their volatile accesses together.
    pub lanes_in_step: bool,
    /// Division, roots, `native_` functions, fast math and linear filters are less than exact.
    pub loose_arithmetic: bool,
    /// The `half_` functions have only the accuracy that the specification asks for.
    pub coarse_half_functions: bool,
    /// The device has only the image formats that every device must have.
    pub only_required_formats: bool,
    pub srgb_images: bool,
    /// Build options that start with one of these are accepted, and have no effect.
    pub ignored_options: Vec<String>,
}

impl Behaviour {
    /// Takes the fields of a JSON object, in place of the present ones.
    pub fn add(&mut self, fields: &Value) -> Result<(), String> {
        for (name, value) in fields.as_object().ok_or("\"behaviour\" is not an object")? {
            let words =
                || value.as_array()?.iter().map(|word| word.as_str().map(Into::into)).collect::<Option<_>>();
            let is_size = |size: &u64| size.is_power_of_two() && (4..=64).contains(size);
            let taken = match name.as_str() {
                "private_bytes" => value.as_u64().map(|it| self.private_bytes = it),
                "sub_group_size" => value.as_u64().filter(is_size).map(|it| self.sub_group_size = it),
                "reported_group_size" => value.as_u64().map(|it| self.reported_group_size = it),
                "lanes_in_step" => value.as_bool().map(|it| self.lanes_in_step = it),
                "loose_arithmetic" => value.as_bool().map(|it| self.loose_arithmetic = it),
                "coarse_half_functions" => value.as_bool().map(|it| self.coarse_half_functions = it),
                "only_required_formats" => value.as_bool().map(|it| self.only_required_formats = it),
                "srgb_images" => value.as_bool().map(|it| self.srgb_images = it),
                "ignored_options" => words().map(|it| self.ignored_options = it),
                _ => return Err(format!("there is no behaviour named {name:?}")),
            };
            taken.ok_or_else(|| format!("the behaviour {name} cannot be {value}"))?;
        }
        Ok(())
    }

    pub fn to_json(&self) -> Value {
        json!({
            "private_bytes": self.private_bytes,
            "sub_group_size": self.sub_group_size,
            "reported_group_size": self.reported_group_size,
            "lanes_in_step": self.lanes_in_step,
            "loose_arithmetic": self.loose_arithmetic,
            "coarse_half_functions": self.coarse_half_functions,
            "only_required_formats": self.only_required_formats,
            "srgb_images": self.srgb_images,
            "ignored_options": self.ignored_options,
        })
    }
}
