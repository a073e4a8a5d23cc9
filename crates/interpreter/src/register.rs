//! A batch's registers, each with the uniformity that its value has at the moment.

use weftcl_exec::KernelAllocation;
use weftcl_ir::{Lane, Type};
use weftcl_plan::OutOfResources;

use super::lanes::{self, Coordinates, LaneView, Lanes, with_word};
use super::mask::Mask;
use super::{MAX_LANES, STRIP};

/// A register, with the type of the value that the code has put there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypedRegister {
    pub index: u32,
    pub ty: Type,
}

/// The variants are in rising order of cost, and their bits are chosen so that `|` gives the costlier of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LaneUniformity {
    Uniform = 0,
    Affine = 1,
    Varying = 3,
}

/// The value `base + column * steps[0] + row * steps[1]`, which wraps as its type does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Affine {
    pub base: u64,
    pub steps: [i64; 2],
}

impl Affine {
    pub const fn uniform(base: u64) -> Affine {
        Affine { base, steps: [0; 2] }
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Register {
    pub uniformity: LaneUniformity,
    /// Meaningless for a varying value. The base is zero-extended and the steps are sign-extended.
    pub affine: Affine,
    /// The lanes: in `storage`, or borrowed from a buffer. Null until a formula is written out.
    view: LaneView,
    /// Registers swap their storage in place of copying it.
    storage: *mut Lanes,
}

impl Register {
    /// Its start is null if the lanes have not been written out.
    #[inline(always)]
    pub fn written_view(&self) -> LaneView {
        self.view
    }

    #[inline(always)]
    fn set_formula(&mut self, uniformity: LaneUniformity, affine: Affine) {
        (self.uniformity, self.affine, self.view.start) = (uniformity, affine, std::ptr::null());
    }

    #[inline(always)]
    fn set_lanes(&mut self, start: *const u8) {
        (self.uniformity, self.view) = (LaneUniformity::Varying, LaneView { start, lane_mask: usize::MAX });
    }
}

/// One cache line of padding keeps the registers from sharing a few sets of the L1 cache.
const STORAGE_PITCH: usize = size_of::<Lanes>() + 64;
/// A register that is only ever uniform needs one strip.
const PINNED_PITCH: usize = STRIP * size_of::<u64>();

/// The loops for lanes of one size.
struct Movers {
    count: unsafe fn(&mut Lanes, u64, u64, usize),
    count_in_rows: unsafe fn(&mut Lanes, u64, [u64; 2], &Coordinates, usize),
    blend: unsafe fn(&mut Lanes, LaneView, &Mask, u32),
    greatest: unsafe fn(LaneView, &Mask, u32) -> u64,
}

/// A register's storage is always initialised, so reading it as another type, or in an inactive strip, gives
/// arbitrary numbers and does no harm. Only [`Registers::borrow`] brings in other memory.
pub struct Registers {
    all: Vec<Register>,
    /// The first ones hold constants and arguments. They are always uniform and have little storage.
    pinned: usize,
    /// The batch has `lane_count` lanes, in rows of `width`.
    pub width: usize,
    pub lane_count: usize,
    coordinates: Box<Coordinates>,
    /// The width that `coordinates` is for.
    coordinates_width: usize,
    movers: [Movers; 4],
    memory: KernelAllocation,
}

// SAFETY: the pointers lead into `memory`, or into buffers only while a launch runs on one thread.
unsafe impl Send for Registers {}

impl Registers {
    pub fn new(pinned: usize, count: usize) -> Result<Registers, OutOfResources> {
        let offset =
            |index: usize| index.min(pinned) * PINNED_PITCH + index.saturating_sub(pinned) * STORAGE_PITCH;
        let memory = KernelAllocation::new(offset(count) as u64, 64, "the interpreter's registers")?;
        let all = (0..count).map(|index| Register {
            uniformity: LaneUniformity::Uniform,
            affine: Affine::default(),
            view: LaneView::NONE,
            storage: memory.start().wrapping_add(offset(index)).cast(),
        });
        let movers = [1, 2, 4, 8].map(|bytes| {
            with_word!(bytes, T => Movers {
                count: lanes::count::<T>(),
                count_in_rows: lanes::count_in_rows::<T>(),
                blend: lanes::blend::<T>(),
                greatest: lanes::greatest::<T>(),
            })
        });
        let coordinates = Box::new([[0; MAX_LANES]; 2]);
        Ok(Registers {
            all: all.collect(),
            pinned,
            width: 1,
            lane_count: 1,
            coordinates,
            coordinates_width: 0,
            movers,
            memory,
        })
    }

    pub fn footprint(&self) -> u64 {
        self.memory.size()
    }

    #[inline(always)]
    pub fn get(&self, operand: TypedRegister) -> &Register {
        &self.all[operand.index as usize]
    }

    #[inline(always)]
    fn get_mut(&mut self, index: u32) -> &mut Register {
        &mut self.all[index as usize]
    }

    #[inline(always)]
    pub fn set_uniform(&mut self, index: u32, word: u64) {
        self.get_mut(index).set_formula(LaneUniformity::Uniform, Affine::uniform(word));
    }

    #[inline(always)]
    pub fn set_affine(&mut self, operand: TypedRegister, Affine { base, steps: [across, down] }: Affine) {
        let steps = [operand.ty.sign_extend(across as u64), operand.ty.sign_extend(down as u64)];
        let affine = Affine { base: base & operand.ty.all_ones(), steps };
        self.get_mut(operand.index).set_formula(
            if affine.is_uniform() { LaneUniformity::Uniform } else { LaneUniformity::Affine },
            affine,
        );
    }

    /// Makes the register varying, and gives the storage for its new lanes.
    #[inline(always)]
    pub fn overwrite(&mut self, operand: TypedRegister) -> &mut Lanes {
        assert!(operand.index as usize >= self.pinned);
        let register = self.get_mut(operand.index);
        register.set_lanes(register.storage.cast());
        // SAFETY: the register is not pinned, so its storage is whole and belongs to it alone.
        unsafe { &mut *register.storage }
    }

    /// Makes the register's lanes those at `address`, without copying them.
    ///
    /// # Safety
    /// The active strips there must stay readable until the value's last use.
    #[inline(always)]
    pub unsafe fn borrow(&mut self, operand: TypedRegister, address: *const u8) {
        self.get_mut(operand.index).set_lanes(address);
    }

    /// The value's lanes, which are written out first if it is only a formula so far.
    #[inline(always)]
    pub fn view(&mut self, operand: TypedRegister) -> LaneView {
        if self.get(operand).view.start.is_null() {
            self.write_out(operand);
        }
        self.get(operand).view
    }

    /// Like [`Registers::overwrite`], for a value whose strips are all like the first. Only arithmetic may use it.
    #[inline(always)]
    pub fn overwrite_repeating(&mut self, operand: TypedRegister) -> &mut Lanes {
        let lanes = std::ptr::from_mut(self.overwrite(operand));
        self.get_mut(operand.index).view.lane_mask = STRIP - 1;
        // SAFETY: the storage is apart from the register's own fields.
        unsafe { &mut *lanes }
    }

    /// The greatest of an integer's lanes in the mask.
    #[inline(always)]
    pub fn greatest(&mut self, operand: TypedRegister, mask: &Mask, strips: u32) -> u64 {
        // SAFETY: the loop was chosen for this CPU and type.
        unsafe { (self.movers(operand).greatest)(self.view(operand), mask, strips) }
    }

    #[inline(never)]
    fn write_out(&mut self, operand: TypedRegister) {
        let Register { uniformity, affine, storage, .. } = *self.get(operand);
        if uniformity != LaneUniformity::Uniform {
            self.spread(operand, affine);
            self.get_mut(operand.index).uniformity = uniformity;
            return;
        }
        // SAFETY: every register's storage holds at least one strip.
        with_word!(operand.ty.bytes(), T => unsafe { storage.cast::<[T; STRIP]>().write([T::from_word(affine.base); STRIP]) });
        self.get_mut(operand.index).view = LaneView { start: storage.cast(), lane_mask: STRIP - 1 };
    }

    /// Makes the register varying, with a formula's value in every lane of the batch.
    fn spread(&mut self, operand: TypedRegister, affine: Affine) {
        let (strips, step) = (self.lane_count.div_ceil(STRIP), self.linear_step(affine));
        if step.is_none() && self.coordinates_width != self.width {
            let width = self.width as u32;
            *self.coordinates = [
                std::array::from_fn(|lane| lane as u32 % width),
                std::array::from_fn(|lane| lane as u32 / width),
            ];
            self.coordinates_width = self.width;
        }
        let result = std::ptr::from_mut(self.overwrite(operand));
        let movers = self.movers(operand);
        // SAFETY: the loops were chosen for this CPU, and the storage is apart from the coordinates.
        unsafe {
            match step {
                Some(step) => (movers.count)(&mut *result, affine.base, step as u64, strips),
                None => (movers.count_in_rows)(
                    &mut *result,
                    affine.base,
                    affine.steps.map(i64::cast_unsigned),
                    &self.coordinates,
                    strips,
                ),
            }
        }
    }

    /// The step from lane to lane, if the formula runs straight on from one row to the next.
    #[inline(always)]
    pub fn linear_step(&self, Affine { steps: [across, down], .. }: Affine) -> Option<i64> {
        match self.width {
            width if width == self.lane_count || down == across.wrapping_mul(width as i64) => Some(across),
            1 => Some(down),
            _ => None,
        }
    }

    fn movers(&self, operand: TypedRegister) -> &Movers {
        &self.movers[operand.ty.bytes().trailing_zeros() as usize % 4]
    }

    /// Moves a value that is not needed where it was. A borrowed one is never moved.
    #[inline(always)]
    pub fn hand_over(&mut self, from: TypedRegister, to: u32) {
        let Register { uniformity, affine, storage, .. } = *self.get(from);
        if uniformity != LaneUniformity::Varying {
            return self.get_mut(to).set_formula(uniformity, affine);
        }
        assert!(to as usize >= self.pinned);
        self.get_mut(to).set_lanes(storage.cast());
        self.get_mut(from.index).storage = std::mem::replace(&mut self.get_mut(to).storage, storage);
    }

    /// Copies a value. Lanes outside `strips` are left undefined.
    #[inline(always)]
    pub fn copy(&mut self, from: TypedRegister, to: u32, strips: u32) {
        let Register { uniformity, affine, .. } = *self.get(from);
        if uniformity == LaneUniformity::Varying {
            return self.blend_lanes(from, TypedRegister { index: to, ..from }, &!Mask::default(), strips);
        }
        self.get_mut(to).set_formula(uniformity, affine);
    }

    /// Copies the lanes in `mask`, and keeps the others as they are.
    pub fn blend(&mut self, from: TypedRegister, to: u32, mask: &Mask, strips: u32) {
        let to = TypedRegister { index: to, ..from };
        let (source, old) = (*self.get(from), *self.get(to));
        if old.uniformity != LaneUniformity::Varying {
            if source.uniformity != LaneUniformity::Varying && source.affine == old.affine {
                return;
            }
            self.spread(to, old.affine);
        }
        self.blend_lanes(from, to, mask, strips);
    }

    fn blend_lanes(&mut self, from: TypedRegister, to: TypedRegister, mask: &Mask, strips: u32) {
        let (blend, source) = (self.movers(from).blend, self.view(from));
        // SAFETY: the loop was chosen for this CPU and type, and the two registers differ.
        unsafe { blend(self.overwrite(to), source, mask, strips) };
    }

    /// Copies the lanes in `mask` from the same register of another file.
    pub fn adopt(&mut self, other: &mut Registers, operand: TypedRegister, mask: &Mask) {
        let (source, old) = (*other.get(operand), *self.get(operand));
        if old.uniformity != LaneUniformity::Varying {
            if source.uniformity != LaneUniformity::Varying && source.affine == old.affine {
                return;
            }
            self.spread(operand, old.affine);
        }
        // A parameter that has no value yet may still point into a buffer that an earlier value borrowed.
        if source.uniformity == LaneUniformity::Varying {
            other.overwrite(operand);
        }
        let blend = self.movers(operand).blend;
        // SAFETY: the loop was chosen for this CPU and type, and the two files share no storage.
        unsafe { blend(self.overwrite(operand), other.view(operand), mask, mask.strips()) };
    }

    /// Takes on the values of another file of the same size. None of them is borrowed where a batch stops.
    pub fn assign(&mut self, other: &Registers) {
        assert_eq!(self.pinned, other.pinned);
        (self.width, self.lane_count) = (other.width, other.lane_count);
        for (own, theirs) in self.all.iter_mut().zip(&other.all) {
            own.set_formula(theirs.uniformity, theirs.affine);
            if theirs.uniformity == LaneUniformity::Varying {
                // SAFETY: a varying register is not pinned, so both have whole storage.
                unsafe { own.storage.copy_from_nonoverlapping(theirs.storage, 1) };
                own.set_lanes(own.storage.cast());
            }
        }
    }
}
