//! An access that is only partly outside its memory still moves the bytes that are inside. Programs for
//! GPUs load a whole vector at the end of a buffer, and then ignore its tail.

use std::ops::Range;

use super::Region;
use super::bindings::{Environment, Stray};

impl Stray {
    /// Counted from the start of the access.
    pub fn bytes_inside(&self, environment: &Environment) -> Range<u64> {
        let holding =
            |address| environment.find(address, 1, self.is_write, Region::EMPTY).map(|object| object.region);
        let region = match self.object {
            Some(object) => environment.bindings.objects[object].region,
            None => holding(self.address)
                .or_else(|| holding(self.address.wrapping_add(self.size - 1)))
                .unwrap_or(Region::EMPTY),
        };
        let offset = |address: u64| address.saturating_sub(self.address).min(self.size);
        offset(region.start())..offset(region.start() + region.valid_offsets(1, self.is_write))
    }
}
