//! Words the reports of what a kernel does that devices answer in different ways.

use weftcl_ir::Unportable;

pub fn describe(kind: Unportable) -> &'static str {
    match kind {
        Unportable::Mul24 => {
            "passes mul24 or mad24 a factor of more than 24 bits, whose high bits GPUs drop; use *"
        }
        Unportable::Conversion => {
            "converts a float to an integer type that cannot hold it; use a conversion with _sat"
        }
        Unportable::Shuffle => "shuffles from a lane beyond its sub-group; ask get_sub_group_size()",
        Unportable::Sampler => {
            "reads an image with a sampler that does not suit the call: integer coordinates must not be normalised, \
             integers cannot be filtered, and repeating needs normalised coordinates"
        }
        Unportable::ChannelType => "uses an image of integers as one of floats, or the other way round",
    }
}
