//! Writes values as text.

use weftcl_exec::printable;
use weftcl_ir::debug::SourceType;

use super::{Number, SourceValue, type_name};
use crate::Result;
use crate::view::ItemView;

/// The values that are written of one array or struct, with all that is in it.
const MOST_SHOWN: usize = 200;
/// The values that are looked at for that.
const MOST_READ: usize = 1 << 16;
/// A run of so many equal elements is written once.
const FEWEST_REPEATS: usize = 10;
const MAX_DEPTH: u32 = 16;

pub struct Printer<'a> {
    view: &'a ItemView<'a>,
    is_hex: bool,
    shown: usize,
    read: usize,
}

impl<'a> Printer<'a> {
    pub fn show(view: &'a ItemView<'a>, value: &SourceValue, is_hex: bool) -> Result<String> {
        Printer { view, is_hex, shown: 0, read: 0 }.value(value, 0)
    }

    fn number(&self, number: Number) -> String {
        if self.is_hex { format!("{:#x}", number.bits) } else { number.to_string() }
    }

    fn is_full(&self) -> bool {
        self.shown >= MOST_SHOWN || self.read >= MOST_READ
    }

    fn value(&mut self, value: &SourceValue, depth: u32) -> Result<String> {
        let view = self.view;
        self.read += 1;
        self.shown += usize::from(!matches!(value.ty, SourceType::Array(..) | SourceType::Record(_)));
        Ok(match &value.ty {
            SourceType::Void => "<a type that is not described>".into(),
            SourceType::Number(_) => self.number(view.scalar(value)?),
            SourceType::Vector(..) => {
                format!(
                    "({})",
                    Vec::from_iter(view.numbers(value)?.iter().map(|&it| self.number(it))).join(", ")
                )
            }
            &SourceType::Enum(number, ty) => {
                let own = view.scalar(value)?;
                let mut values = view.info.enums[number as usize].values.iter();
                let named = values.find(|it| Number::of_integer(ty, it.1.into()) == own && !self.is_hex);
                named.map_or_else(|| self.number(own), |it| printable(&it.0))
            }
            SourceType::Pointer(pointee, _) => {
                format!(
                    "({}) {}",
                    type_name(&value.ty, view.info),
                    self.target(view.scalar(value)?.bits, pointee)
                )
            }
            SourceType::Image => {
                let (image, index) = (view.image(value)?, view.scalar(value)?);
                let axes = image.extent.iter().rposition(|&size| size > 1).unwrap_or(0) + 1;
                let size = Vec::from_iter(image.extent[..axes].iter().map(usize::to_string)).join(" x ");
                format!("the image of {size} pixels in argument {index}")
            }
            SourceType::Sampler => sampler(view.scalar(value)?.bits),
            _ if depth == MAX_DEPTH => "{...}".into(),
            SourceType::Array(_, count) => self.array(value, *count, depth)?,
            SourceType::Record(_) => {
                let mut parts = Vec::new();
                for (name, member) in view.members(value) {
                    if self.is_full() {
                        parts.push("...".into());
                        break;
                    }
                    parts.push(format!("{} = {}", printable(name), self.value(&member, depth + 1)?));
                }
                format!("{{{}}}", parts.join(", "))
            }
        })
    }

    fn array(&mut self, array: &SourceValue, count: u64, depth: u32) -> Result<String> {
        let (mut runs, mut index) = (Vec::<(String, usize)>::new(), 0);
        while index < count && !self.is_full() {
            let shown = self.shown;
            let text = self.value(&self.view.element(array, index as i64)?, depth + 1)?;
            match runs.last_mut().filter(|run| run.0 == text) {
                Some(run) => {
                    run.1 += 1;
                    self.shown = if run.1 > FEWEST_REPEATS { shown } else { self.shown };
                }
                None => runs.push((text, 1)),
            }
            index += 1;
        }
        let parts = runs.into_iter().flat_map(|(text, repeats)| match repeats {
            ..FEWEST_REPEATS => vec![text; repeats],
            _ => vec![format!("{text} <repeats {repeats} times>")],
        });
        Ok(format!("{{{}}}", Vec::from_iter(parts.chain((index < count).then(|| "...".into()))).join(", ")))
    }

    fn target(&self, address: u64, pointee: &SourceType) -> String {
        let Some(object) = self.view.object_at(address) else {
            return if address == 0 {
                "NULL".into()
            } else {
                format!("{address:#x}, in no memory of the launch")
            };
        };
        let (name, offset, size) =
            (self.view.name_of(&object), address - object.region.start(), object.region.size());
        match self.view.info.size_of(pointee) {
            stride if stride == size && offset == 0 => format!("to {name}"),
            stride @ 1.. if offset.is_multiple_of(stride) => {
                format!("to element {} of {} in {name}", offset / stride, size / stride)
            }
            _ => format!("to byte {offset} of {size} in {name}"),
        }
    }
}

fn sampler(bits: u64) -> String {
    let coordinates = if bits & 1 == 0 { "FALSE" } else { "TRUE" };
    let modes = ["NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"];
    let (addressing, filter) =
        (modes[(bits as usize >> 1 & 7).min(4)], if bits & 0x20 == 0 { "NEAREST" } else { "LINEAR" });
    format!("CLK_NORMALIZED_COORDS_{coordinates} | CLK_ADDRESS_{addressing} | CLK_FILTER_{filter}")
}
