//! Shows the pixels of an image access to the checks for races and for unwritten values.

use crate::zone::CheckedRegion;
use weftcl_builtins::{LANES, PixelAccess};
use weftcl_interpreter::{Column, LaneAccess, ProbeContext};
use weftcl_ir::ProbedAccess;

use super::{Inspector, running};

impl Inspector {
    pub(super) fn check_pixels(
        &mut self,
        context: &ProbeContext,
        pixels: &[PixelAccess],
        sources: &mut [u64],
    ) {
        let Some(touch) = context.site().probe.access() else { return };
        let zones = self.regions.objects();
        let zone_of = |pixel: &PixelAccess| {
            let holds_it = |zone: &&_| {
                CheckedRegion::image(zone, context.environment)
                    .is_some_and(|image| image.pixels.contains(pixel.address, pixel.size))
            };
            zones.iter().find(holds_it)
        };
        let mut rest = pixels;
        while let Some((first, zone)) = rest.first().and_then(|first| Some((first, zone_of(first)?))) {
            // A run has one pixel for each of some lanes of one strip, so that its values form columns.
            let goes_on = |pair: &&[PixelAccess]| {
                pair[1].lane > pair[0].lane
                    && (pair[1].lane / LANES, pair[1].size) == (first.lane / LANES, first.size)
                    && zone.region.contains(pair[1].address, first.size)
            };
            let run;
            (run, rest) = rest.split_at(1 + rest.windows(2).take_while(goes_on).count());
            for pixel in if self.tracker.follows(zone) { run } else { &[] } {
                if touch.writes {
                    self.tracker.write(context, zone, pixel.address, pixel.size);
                } else if let Some(source) = sources.get_mut(pixel.lane).filter(|source| **source == 0) {
                    *source = self.tracker.pixel_source(context, zone, pixel);
                }
            }
            if let Some(check) = running(&self.races).filter(|_| zone.may_race) {
                let (mut words, mut visits) = ([[0; LANES]; 4], Vec::with_capacity(run.len()));
                for &PixelAccess { lane, address, stored, .. } in run {
                    words.iter_mut().zip(stored).for_each(|(column, word)| column[lane % LANES] = word);
                    visits.push(LaneAccess { address, lane: lane as u32 });
                }
                // SAFETY: each array has this many words, and outlives the access.
                let columns = words
                    .each_ref()
                    .map(|it| unsafe { Column::new(it.as_ptr().cast(), LANES as u32 - 1, 4) });
                let (touch, values) = (
                    ProbedAccess { size: first.size as u8, ..touch },
                    if touch.writes { &columns[..] } else { &[] },
                );
                self.detector.access(context, check, zone, touch, &visits, values);
            }
        }
    }
}
