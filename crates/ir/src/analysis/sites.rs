//! Lists a function's accesses to memory and images, with the values that determine their addresses.

use super::Schedule;
use crate::{Block, Function, ImageOperands, Location, MemoryAccess, Value, Visibility};

pub struct MemorySite {
    pub block: Block,
    /// The address, or the image.
    pub target: Value,
    pub pixel: Option<Pixel>,
    /// In bytes. For a pixel it is the most that any format takes.
    pub size: u64,
    pub is_write: bool,
    /// It is atomic or volatile, so another work-item may observe it.
    pub is_signal: bool,
}

pub struct Pixel {
    pub sampler: Option<Value>,
    pub row: Value,
    /// The slice of a volume, or the layer of an array.
    pub slice: Option<Value>,
}

pub fn sites<'f>(function: &'f Function, schedule: &'f Schedule) -> impl Iterator<Item = MemorySite> + 'f {
    let insts = schedule.order.iter().flat_map(|&block| function.insts_of(block).map(move |it| (block, it)));
    insts.filter_map(|(block, inst)| {
        let (args, MemoryAccess { location, is_write, visibility }) = (&inst.args, inst.op.access()?);
        let (pixel, data) = match location {
            Location::Element => return None,
            Location::Address => (None, 1),
            Location::Image(ImageOperands { sampler, row, slice, data }) => {
                let [sampler, slice] = [sampler, slice].map(|operand| operand.map(|index| args[index]));
                (Some(Pixel { sampler, row: args[row], slice }), data)
            }
        };
        let values = if inst.results.is_empty() { &args[data..] } else { &inst.results[..] };
        Some(MemorySite {
            block,
            target: args[0],
            pixel,
            size: values.iter().map(|&value| function.type_of(value).bytes()).sum(),
            is_write,
            is_signal: visibility != Visibility::Plain,
        })
    })
}

impl MemorySite {
    /// The values that determine its address.
    pub fn coordinates(&self) -> impl Iterator<Item = Value> {
        let in_image = self.pixel.iter().flat_map(|pixel| [Some(pixel.row), pixel.slice, pixel.sampler]);
        [self.target].into_iter().chain(in_image.flatten())
    }
}
