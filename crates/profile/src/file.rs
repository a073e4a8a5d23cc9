//! Finds a device in a file that `clinfo --json` or `weftcl profiles` has written.

use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

/// The version of the files that `weftcl profiles` writes.
pub const FORMAT: u64 = 1;
/// clinfo writes some tens of kilobytes for a device.
const MAX_BYTES: u64 = 16 << 20;
const GPU: u64 = 1 << 2;

pub type Fields = Map<String, Value>;

/// Takes a path, which may end in `#` and the number or a part of the name of a device.
pub fn read(place: &str) -> Result<Fields, String> {
    let chosen = place.rsplit_once('#').filter(|_| !Path::new(place).exists());
    let (path, choice) = chosen.map_or((place, None), |(path, choice)| (path, Some(choice)));
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if file.map_err(|problem| format!("it is no built-in profile, and no readable file: {problem}"))? as u64
        > MAX_BYTES
    {
        return Err(format!("the file has more than {} MiB", MAX_BYTES >> 20));
    }
    device_in(&encoding_rs::UTF_8.decode(&bytes).0, choice)
}

/// Gives the device's fields, with the file's `behaviour` among them.
pub fn device_in(text: &str, choice: Option<&str>) -> Result<Fields, String> {
    // Drivers print warnings around clinfo's own output.
    let start = text.find('{').ok_or("the file holds no JSON; write it with clinfo --json")?;
    let first = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Fields>().next();
    let mut whole =
        first.transpose().map_err(|problem| format!("its JSON is damaged: {problem}"))?.unwrap_or_default();
    match whole.get("weftcl_profile") {
        Some(format) if *format == FORMAT => return Ok(whole),
        Some(format) => return Err(format!("the file has format {format}, and this driver reads {FORMAT}")),
        None => {}
    }
    let platforms = whole.get("devices").and_then(Value::as_array).into_iter().flatten();
    let listed = platforms.filter_map(|platform| platform.get("online")?.as_array()).flatten();
    let mut device = choose(&Vec::from_iter(listed.filter_map(Value::as_object)), choice)?.clone();
    device.extend(whole.remove_entry("behaviour"));
    Ok(device)
}

/// Without a choice, it is the first GPU, or else the first device.
fn choose<'a>(devices: &[&'a Fields], choice: Option<&str>) -> Result<&'a Fields, String> {
    let name = |device: &'a Fields| device.get("CL_DEVICE_NAME").and_then(Value::as_str).unwrap_or_default();
    let is_gpu = |device: &&&Fields| {
        let kind = device.get("CL_DEVICE_TYPE").and_then(crate::answers::number);
        kind.is_some_and(|kind| kind & GPU != 0)
    };
    let first = devices.first().ok_or("the file lists no device")?;
    let Some(choice) = choice else { return Ok(devices.iter().find(is_gpu).unwrap_or(first)) };
    let numbered = choice.parse::<usize>().ok().and_then(|number| devices.get(number));
    let named = || devices.iter().find(|device| name(device).to_lowercase().contains(&choice.to_lowercase()));
    numbered.or_else(named).copied().ok_or_else(|| {
        let all = devices.iter().enumerate().map(|(number, device)| format!("#{number} {:?}", name(device)));
        format!("the file has no device {choice:?}; it has {}", Vec::from_iter(all).join(", "))
    })
}
