//! Loads. When a check fails, the same instructions read the driver's stand-in for the memory.

use super::Emitter;
use super::access::{Place, Regular, Scattered};
use super::lanes::Rep;
use super::transpose;
use crate::device::native::frame::{AccessKind, STAND_IN_OFFSET};
use crate::device::native::llvm::{Code, Ty, Val, int32};
use crate::device::native::shape::Shape;
use crate::ir::{InstData, Value};

impl Emitter<'_, '_> {
    pub fn load(&mut self, inst: &InstData) -> Vec<Rep> {
        let place = self.place(inst, &inst.results, false);
        let is_uniform = self.shapes.of(inst.results[0]) == Shape::Uniform;
        let regular = self.regular(&place).filter(|regular| is_uniform || regular.stride != 0);
        regular.inspect(|regular| self.prefetch(inst.args[0], &place, regular, false));
        let vectors = match regular {
            Some(regular) if is_uniform => {
                let scalars = self.load_uniform(&place, &regular, Ty::scalar(place.site.element));
                return scalars.into_iter().map(|scalar| Rep::affine(scalar, 0)).collect();
            }
            Some(regular) => {
                let start = self.checked_start(&place, &regular);
                self.read_lanes(&place, start, regular.stride)
            }
            None => self.gather(&place),
        };
        vectors.into_iter().map(Rep::Vector).collect()
    }

    /// Does loads of adjacent values as one, or each by itself if that would not be allowed.
    pub fn load_neighbours(&mut self, loads: &[&InstData]) {
        let results: Vec<Value> = loads.iter().map(|load| load.results[0]).collect();
        let (place, shape) = (self.place(loads[0], &results, false), self.shapes.of(results[0]));
        let regular = self.regular(&place).filter(|regular| shape == Shape::Uniform || regular.stride != 0);
        let targets = regular.ok_or_else(|| self.scattered(&place));
        let is_inside = targets.map_or_else(|scattered| scattered.is_valid, |regular| regular.is_valid);
        let has_room = self.index_has_room(&place);
        let is_valid = self.code.binary("and", is_inside, has_room);
        let ty = self.held_type(place.site.element, shape);
        let all = Code::either(self, is_valid, true, |this, is_valid| {
            if !is_valid {
                let each = |load: &&InstData| {
                    let rep = this.load(load)[0];
                    rep.as_uniform().unwrap_or_else(|| this.spread(rep))
                };
                return loads.iter().map(each).collect();
            }
            let address_of = |lane: usize| match &targets {
                Ok(regular) => {
                    this.code.with_constant("add", regular.first, (lane as i64 * regular.stride) as u64)
                }
                Err(scattered) => this.lane_of(scattered, lane),
            };
            let lanes: Vec<Val> = (0..ty.lanes.max(1)).map(address_of).collect();
            transpose::read(&mut this.code, &lanes, ty, loads.len())
        });
        results
            .into_iter()
            .zip(all)
            .for_each(|(result, held)| self.values[result] = Some(Rep::of_shape(shape, held)));
    }

    pub fn load_pack(&mut self, inst: &InstData) {
        let place = self.place(inst, &inst.results, false);
        let regular = self.regular(&place).expect("in a batch of one, every address is uniform");
        self.prefetch(inst.args[0], &place, &regular, false);
        let vector =
            self.load_uniform(&place, &regular, Ty { element: place.site.element, lanes: place.site.count });
        self.unpack(&inst.results, vector[0]);
    }

    /// Loads the access's values in pieces of type `ty`.
    fn load_uniform(&mut self, place: &Place, regular: &Regular, ty: Ty) -> Vec<Val> {
        Code::either(self, regular.is_valid, true, |this, is_valid| {
            let start = if is_valid {
                regular.first
            } else {
                this.leave_to_driver(place, AccessKind::Load(0));
                this.in_frame(STAND_IN_OFFSET)
            };
            let load = |index: usize| {
                let address = this.code.with_constant("add", start, index as u64 * ty.element.bytes());
                this.code.load(ty, address)
            };
            (0..place.site.count).step_by(ty.lanes.max(1)).map(load).collect()
        })
    }

    /// The address to read the first lane from.
    fn checked_start(&mut self, place: &Place, regular: &Regular) -> Val {
        let ty = self.vector_type(place.site.element);
        let can_mask = place.site.count == 1 && regular.stride == place.bytes() as i64 && place.bytes() >= 4;
        Code::either(self, regular.is_valid, true, |this, is_valid| {
            if is_valid {
                return vec![regular.first];
            }
            let stand_in = this.in_frame(STAND_IN_OFFSET);
            // Idle lanes beyond the edge, as behind `if (id >= step)`, are too common to leave to the driver.
            let is_maskable = match can_mask && !this.mask.is_all_ones() {
                true => this.active_lanes_are_valid(place, regular),
                false => regular.is_valid.ty.constant(0),
            };
            Code::either(this, is_maskable, true, |this, is_maskable| {
                if is_maskable {
                    let predicate = this.predicate(this.mask);
                    let lanes = this.code.masked_load(ty, regular.first, predicate);
                    this.code.store(lanes, stand_in);
                } else {
                    this.leave_to_driver(place, AccessKind::Load(regular.stride));
                }
                Vec::new()
            });
            vec![stand_in]
        })[0]
    }

    fn read_lanes(&mut self, place: &Place, start: Val, stride: i64) -> Vec<Val> {
        let width = self.width;
        let (ty, count, bytes) =
            (self.vector_type(place.site.element), place.site.count, place.bytes() as i64);
        if stride.abs() != bytes || count > 3 {
            let lanes: Vec<Val> = (0..width as i64)
                .map(|lane| self.code.with_constant("add", start, (lane * stride) as u64))
                .collect();
            return transpose::read(&mut self.code, &lanes, ty, count);
        }
        let lowest = self.code.with_constant("add", start, (stride.min(0) * (width as i64 - 1)) as u64);
        let all = self.code.load(Ty { lanes: width * count, ..ty }, lowest);
        if count == 1 && stride > 0 {
            return vec![all];
        }
        let place_of = |lane: usize| if stride > 0 { lane } else { width - 1 - lane };
        (0..count)
            .map(|index| self.code.shuffle(all, all, (0..width).map(|lane| place_of(lane) * count + index)))
            .collect()
    }

    fn gather(&mut self, place: &Place) -> Vec<Val> {
        let checked = self.scattered(place);
        let step = place.bytes().div_ceil(checked.scale);
        let chosen = Code::either(self, checked.is_valid, true, |this, is_valid| {
            if is_valid {
                return vec![checked.base, checked.indices];
            }
            this.leave_to_driver(place, AccessKind::Load((step * checked.scale) as i64));
            vec![this.in_frame(STAND_IN_OFFSET), checked.indices.ty.ramp(0, step)]
        });
        let scattered = Scattered { base: chosen[0], indices: chosen[1], ..checked };
        let ty = self.vector_type(place.site.element);
        let are_consecutive =
            self.are_consecutive(place, &scattered).unwrap_or(checked.is_valid.ty.constant(0));
        Code::either(self, are_consecutive, false, |this, are_consecutive| {
            if are_consecutive {
                let first = this.lane_of(&scattered, 0);
                this.read_lanes(place, first, place.bytes() as i64)
            } else if place.site.count == 1 && place.bytes() >= 4 {
                vec![this.code.gather(ty.element, scattered.base, scattered.indices, scattered.scale)]
            } else {
                let lanes: Vec<Val> = (0..this.width).map(|lane| this.lane_of(&scattered, lane)).collect();
                transpose::read(&mut this.code, &lanes, ty, place.site.count)
            }
        })
    }

    pub fn lane_of(&mut self, scattered: &Scattered, lane: usize) -> Val {
        let index = self.code.extract(scattered.indices, int32(lane as u32));
        scattered.address(&mut self.code, index)
    }
}
