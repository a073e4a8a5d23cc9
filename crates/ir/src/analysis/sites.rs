//! The places where a function touches memory or images, and what decides which bytes those are.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::Schedule;
use crate::{Block, Function, ImageOperands, Location, MemoryAccess, Value, Values, Visibility};

pub struct Site {
    pub block: Block,
    /// The address, or the image.
    pub target: Value,
    pub pixel: Option<Pixel>,
    /// In bytes. For a pixel it is the most that any format takes.
    pub size: u64,
    pub is_write: bool,
    /// It is atomic or volatile, so somebody else may be looking.
    pub is_signal: bool,
}

pub struct Pixel {
    pub sampler: Option<Value>,
    pub row: Value,
    /// Or an array's layer.
    pub slice: Option<Value>,
}

pub fn sites<'f>(function: &'f Function, schedule: &'f Schedule) -> impl Iterator<Item = Site> + 'f {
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
        Some(Site {
            block,
            target: args[0],
            pixel,
            size: values.iter().map(|&value| function.type_of(value).bytes()).sum(),
            is_write,
            is_signal: visibility != Visibility::Plain,
        })
    })
}

/// The indices of the parameters that the sites' places or any branch depend on.
pub fn steering_parameters<'a>(function: &Function, sites: impl Iterator<Item = &'a Site>) -> Vec<usize> {
    let (mut pending, mut incoming) = (Vec::new(), SecondaryMap::<Value, Values>::new());
    for site in sites {
        pending.push(site.target);
        pending.extend(site.pixel.iter().flat_map(|it| [Some(it.row), it.slice, it.sampler]).flatten());
    }
    for block in function.blocks.values() {
        pending.extend(block.terminator.operands());
        for edge in block.terminator.edges() {
            let pairs = function.blocks[edge.target].params.iter().zip(&edge.args);
            pairs.for_each(|(&param, &arg)| incoming[param].push(arg));
        }
    }
    let mut seen = EntitySet::new();
    while let Some(value) = pending.pop() {
        // No bounds are kept for floats.
        if !function.type_of(value).is_float() && seen.insert(value) {
            pending.extend(function.producer(value).map_or(&incoming[value], |inst| &inst.args));
        }
    }
    (0..function.params().len()).filter(|&index| seen.contains(function.params()[index])).collect()
}
