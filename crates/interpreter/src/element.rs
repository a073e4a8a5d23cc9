//! Loads and stores private arrays that are interleaved by lane: element `i` of all lanes is one row of memory.

use weftcl_builtins::pointer;
use weftcl_exec::Environment;
use weftcl_host::cpu::per_isa;

use super::STRIP;
use super::batch::Batch;
use super::code::ElementStep;
use super::lanes::LaneWord;
use super::load::copy_lanes;
use super::mask::SetBits;
use super::register::LaneUniformity;
use super::store::store_consecutive;

per_isa! {
    /// The element must be a `T`.
    pub unsafe fn load_element<T: LaneWord>(batch: &mut Batch, environment: &Environment, element: &ElementStep) {
        let results = batch.registers.overwrite(element.value).of::<T>().as_mut_ptr();
        // SAFETY: a row has room for all the batch's strips, and a place is inside the slot.
        unsafe {
            match batch.shared_row::<T>(element) {
                Some(row) => SetBits(batch.active.strips)
                    .for_each(|strip| copy_lanes(row.add(strip * STRIP), results.add(strip * STRIP), STRIP)),
                None => batch.visit_places::<T>(environment, element, false, |lane, place| {
                    results.add(lane).write(place.map_or(T::default(), |place| place.read()));
                }),
            }
        }
    }
}

per_isa! {
    /// The element must be a `T`.
    pub unsafe fn store_element<T: LaneWord>(batch: &mut Batch, environment: &Environment, element: &ElementStep) {
        let view = batch.registers.view(element.value);
        // SAFETY: a row has room for all the batch's strips, and a place is inside the slot.
        unsafe {
            match batch.shared_row::<T>(element) {
                Some(row) => store_consecutive(batch, view, row),
                None => batch.visit_places::<T>(environment, element, true, |lane, place| {
                    place.inspect(|place| place.write(view.get(lane)));
                }),
            }
        }
    }
}

impl Batch {
    #[inline(always)]
    fn row<T>(&self, element: &ElementStep, index: u32) -> Option<*mut T> {
        let start = pointer::<T>(self.private.frames.all.start() + element.offset * self.private.capacity);
        let is_inside = u64::from(index) < element.slot.size / size_of::<T>() as u64;
        is_inside.then(|| start.wrapping_add(index as usize * self.private.capacity as usize))
    }

    #[inline(always)]
    fn shared_row<T>(&self, element: &ElementStep) -> Option<*mut T> {
        let index = self.registers.get(element.index);
        self.row(element, index.affine.base as u32).filter(|_| index.uniformity == LaneUniformity::Uniform)
    }

    #[inline(always)]
    fn visit_places<T>(
        &mut self,
        environment: &Environment,
        element: &ElementStep,
        is_write: bool,
        mut visit: impl FnMut(usize, Option<*mut T>),
    ) {
        let indices = self.registers.view(element.index);
        let mut out_of_bounds = None;
        self.active.for_each(|lane| {
            // SAFETY: the index is an `I32`, and the lane is active.
            let index = unsafe { indices.get::<u32>(lane) };
            let place = self.row::<T>(element, index).map(|row| row.wrapping_add(lane));
            if place.is_none() {
                out_of_bounds.get_or_insert((lane, index));
            }
            visit(lane, place);
        });
        if let Some((lane, index)) = out_of_bounds {
            let length = element.slot.size / size_of::<T>() as u64;
            environment.refuse_element(
                index,
                length,
                is_write,
                self.fault_site(environment, lane, element.line),
            );
        }
    }
}
