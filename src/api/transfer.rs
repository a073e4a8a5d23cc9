//! The checks of commands on buffers. Enqueueing and recording both build their commands here.

use weftcl_exec::Use;
use weftcl_runtime::{
    BoxOrigin, Declaration, DeclaredAccess, HeldVariable, Mapping, OpenMap, Transfer, UNDEFINED_BYTES,
};

use super::memory::{check_host_access, memory_in};
use super::prelude::*;

/// A box in a command's operand or in the application's memory. Only this module makes one, after checking it.
pub struct Area {
    place: BoxOrigin,
    extent: [usize; 3],
    is_by_pointer: bool,
    is_immutable: bool,
}

/// An origin or a region.
pub type Triple = In<[usize; 3]>;

/// An origin and the two pitches, as the rectangular calls take them.
#[derive(Clone, Copy)]
pub struct Rect(pub In<[usize; 3]>, pub usize, pub usize);

impl Area {
    pub fn of(
        memory: &HeldMemory,
        origin: [usize; 3],
        pitches: [usize; 2],
        extent: [usize; 3],
    ) -> Result<Area> {
        let is_immutable = memory.flags & CL_MEM_IMMUTABLE_EXT != 0;
        let place = BoxOrigin::inside(memory.address(), memory.size(), origin, pitches, extent)?;
        Ok(Area { place, extent, is_by_pointer: false, is_immutable })
    }

    pub fn linear(buffer: &HeldMemory, offset: usize, size: usize) -> Result<Area> {
        Area::of(buffer, [offset, 0, 0], [size; 2], [size, 1, 1])
    }

    pub fn of_variable(variable: &HeldVariable, offset: usize, size: usize) -> Result<Area> {
        let (bytes, extent) = (variable.bytes(), [size, 1, 1]);
        let place = BoxOrigin::inside(
            bytes.start() as usize,
            bytes.size() as usize,
            [offset, 0, 0],
            [size; 2],
            extent,
        )?;
        Ok(Area { place, extent, is_by_pointer: false, is_immutable: false })
    }

    fn rect(buffer: &HeldMemory, rect: Rect, extent: [usize; 3]) -> Result<Area> {
        Area::of(
            buffer,
            rect.0.require("an origin")?,
            pitches([rect.1, rect.2], extent, CL_INVALID_VALUE)?,
            extent,
        )
    }

    /// The application vouches for the memory, unless it lies in a shared allocation, whose bounds are known.
    pub fn at_pointer(
        operands: &mut MemoryHolder<'_>,
        pointer: In<u8>,
        origin: [usize; 3],
        pitches: [usize; 2],
        extent: [usize; 3],
    ) -> Result<Area> {
        ensure!(!pointer.is_null(), CL_INVALID_VALUE, "a pointer to memory is null");
        let base = pointer.address();
        let size = operands.admit_shared(base).unwrap_or((isize::MAX as usize).saturating_sub(base));
        Ok(Area {
            place: BoxOrigin::inside(base, size, origin, pitches, extent)?,
            extent,
            is_by_pointer: true,
            is_immutable: false,
        })
    }

    pub fn linear_at_pointer(operands: &mut MemoryHolder<'_>, pointer: In<u8>, size: usize) -> Result<Area> {
        Area::at_pointer(operands, pointer, [0; 3], [size; 2], [size, 1, 1])
    }

    pub fn address(&self) -> usize {
        self.place.address
    }

    pub fn extent(&self) -> [usize; 3] {
        self.extent
    }

    /// Turns slices of one row each into rows, so that a 1D array can be copied to or from a 2D image.
    pub fn layers_as_rows(mut self) -> Area {
        if let [width, 1, layers] = self.extent {
            self.extent = [width, layers, 1];
            self.place.row_pitch = self.place.slice_pitch;
        }
        self
    }

    /// Works out the bytes only if it is called.
    fn touch(&self, how: Use) -> impl FnOnce() -> DeclaredAccess + use<> {
        let Area { place: BoxOrigin { address, row_pitch, slice_pitch }, extent, is_by_pointer, .. } = *self;
        move || {
            let [width, height, depth] = extent;
            let starts =
                (0..depth).flat_map(|z| (0..height).map(move |y| address + y * row_pitch + z * slice_pitch));
            DeclaredAccess {
                how,
                bytes: starts.map(|start| start as u64..(start + width) as u64).collect(),
                is_by_pointer,
            }
        }
    }

    /// A command that lends the bytes to the host at `shown`. If that is not their own address, they are copied there.
    pub fn map(&self, flags: cl_map_flags, shown: usize) -> Action {
        let touch = self.touch(if flags & !CL_MAP_READ == 0 { Use::READ } else { Use::WRITE });
        let copy = BoxOrigin { address: shown, ..self.place };
        let pattern = &UNDEFINED_BYTES[..if self.extent[0].is_multiple_of(4) { 4 } else { 1 }];
        let action = match flags {
            _ if shown == self.address() => Action::Nothing,
            CL_MAP_WRITE_INVALIDATE_REGION => {
                // SAFETY: the host's copy has the object's layout and lives as long, and the pattern divides a row.
                Action::Transfer(unsafe { Transfer::fill(pattern, copy, self.extent) })
            }
            // SAFETY: as above.
            _ => Action::Transfer(unsafe { Transfer::copy(self.place, copy, self.extent) }),
        };
        action.declaring(|| Declaration {
            touches: vec![touch()],
            mapping: Some(Mapping::Begins(self.address())),
        })
    }

    pub fn opened_with(&self, flags: cl_map_flags) -> OpenMap {
        OpenMap { place: self.place, extent: self.extent, is_for_writing: flags != CL_MAP_READ }
    }

    pub fn check_mutable(&self) -> Result<()> {
        ensure!(!self.is_immutable, CL_INVALID_OPERATION, "the memory object to be written is immutable");
        Ok(())
    }

    pub fn command_to(self, target: Area) -> Result<Action> {
        target.check_mutable()?;
        let (read, write) = (self.touch(Use::READ), target.touch(Use::WRITE));
        let copy = Action::Transfer(self.transfer_to(target));
        Ok(copy.declaring(|| Declaration { touches: vec![read(), write()], ..Declaration::default() }))
    }

    fn transfer_to(self, target: Area) -> Transfer {
        assert_eq!(self.extent, target.extent);
        // SAFETY: both places were checked for this extent, and the command holds what they lie in.
        unsafe { Transfer::copy(self.place, target.place, self.extent) }
    }

    /// Gives a new object its first contents, at once and even if it is immutable. `areas` are the host's and its own.
    pub fn initialize(
        memory: &Arc<Memory>,
        areas: impl FnOnce(&mut MemoryHolder<'_>, &HeldMemory) -> Result<[Area; 2]>,
    ) -> Result<()> {
        let copy = |operands: &mut MemoryHolder<'_>| {
            let memory = operands.admit(memory.clone())?;
            let [source, target] = areas(operands, &memory)?;
            source.transfer_to(target).run_all();
            Ok(Action::Nothing)
        };
        MemoryHolder::command(&memory.context, copy).map(drop)
    }

    /// Copies between two of the device's objects.
    pub fn copy_to(self, target: Area) -> Result<Action> {
        ensure!(
            !self.place.overlaps(&target.place, self.extent),
            CL_MEM_COPY_OVERLAP,
            "the source and the destination overlap"
        );
        self.command_to(target)
    }

    /// Reads into or writes from the host's memory, as `access` (a `CL_MAP_*` flag) says.
    pub fn exchange(self, memory: &Memory, access: cl_map_flags, host: Area) -> Result<Action> {
        check_host_access(memory, access)?;
        if access == CL_MAP_READ { self.command_to(host) } else { host.command_to(self) }
    }

    pub fn fill(self, pattern: &[u8]) -> Result<Action> {
        let (size, width) = (pattern.len(), self.extent[0]);
        ensure!(
            size.is_power_of_two() && size <= 128,
            CL_INVALID_VALUE,
            "a pattern cannot have {size} bytes"
        );
        ensure!(
            width.is_multiple_of(size),
            CL_INVALID_VALUE,
            "{width} bytes are not a whole number of patterns of {size}"
        );
        self.check_mutable()?;
        let write = self.touch(Use::WRITE);
        // SAFETY: the place was checked for this extent, the command holds it, and the pattern is as required.
        let fill = Action::Transfer(unsafe { Transfer::fill(pattern, self.place, self.extent) });
        Ok(fill.declaring(|| Declaration { touches: vec![write()], ..Declaration::default() }))
    }
}

/// The counterpart of [`Area::map`] for SVM, whose bytes never move.
pub fn unmap_in_place(address: usize) -> Action {
    ending_map(Action::Nothing, address)
}

/// The same for a memory object. Only what was mapped for writing is copied back.
pub fn unmap(memory: &HeldMemory, shown: usize) -> Result<Action> {
    let OpenMap { place, extent, is_for_writing } = memory.note_unmap(shown)?;
    let copy = BoxOrigin { address: shown, ..place };
    // SAFETY: the box was checked when it was mapped, and the command holds the object.
    let copy_back = || Action::Transfer(unsafe { Transfer::copy(copy, place, extent) });
    Ok(ending_map(
        if is_for_writing && shown != place.address { copy_back() } else { Action::Nothing },
        place.address,
    ))
}

fn ending_map(action: Action, address: usize) -> Action {
    action.declaring(|| Declaration { touches: Vec::new(), mapping: Some(Mapping::Ends(address)) })
}

/// Replaces pitches of zero by the tightest ones.
pub fn tight_pitches(
    [row, slice]: [usize; 2],
    [width, height, _]: [usize; 3],
    code: cl_int,
) -> Result<[usize; 2]> {
    let row = if row == 0 { width } else { row };
    let least = row.saturating_mul(height);
    let slice = if slice == 0 { least } else { slice };
    ensure!(
        row >= width && slice >= least,
        code,
        "the pitches {row} and {slice} do not suit {height} rows of {width} bytes"
    );
    Ok([row, slice])
}

/// The same, where a slice must be a whole number of rows.
pub fn pitches(given: [usize; 2], extent: [usize; 3], code: cl_int) -> Result<[usize; 2]> {
    let [row, slice] = tight_pitches(given, extent, code)?;
    ensure!(slice.is_multiple_of(row), code, "the slice pitch {slice} is no multiple of the row pitch {row}");
    Ok([row, slice])
}

pub fn extent_of(region: In<[usize; 3]>) -> Result<[usize; 3]> {
    let extent = region.require("region")?;
    ensure!(!extent.contains(&0), CL_INVALID_VALUE, "the region {extent:?} is empty");
    Ok(extent)
}

pub fn buffer_in(operands: &mut MemoryHolder<'_>, handle: Handle<Memory>) -> Result<HeldMemory> {
    let buffer = memory_in(operands, handle)?;
    ensure!(
        buffer.is_buffer(),
        CL_INVALID_MEM_OBJECT,
        "the memory object is an image or a pipe, not a buffer"
    );
    Ok(buffer)
}

pub fn exchange(
    operands: &mut MemoryHolder<'_>,
    access: cl_map_flags,
    buffer: Handle<Memory>,
    offset: usize,
    size: usize,
    host: In<u8>,
) -> Result<Action> {
    let buffer = buffer_in(operands, buffer)?;
    Area::linear(&buffer, offset, size)?.exchange(
        &buffer,
        access,
        Area::linear_at_pointer(operands, host, size)?,
    )
}

pub fn exchange_rect(
    operands: &mut MemoryHolder<'_>,
    access: cl_map_flags,
    (buffer, rect): (Handle<Memory>, Rect),
    (host, host_rect): (In<u8>, Rect),
    region: In<[usize; 3]>,
) -> Result<Action> {
    let (buffer, extent) = (buffer_in(operands, buffer)?, extent_of(region)?);
    let Rect(origin, row_pitch, slice_pitch) = host_rect;
    let host = Area::at_pointer(
        operands,
        host,
        origin.require("host_origin")?,
        pitches([row_pitch, slice_pitch], extent, CL_INVALID_VALUE)?,
        extent,
    )?;
    Area::rect(&buffer, rect, extent)?.exchange(&buffer, access, host)
}

pub fn copy(
    operands: &mut MemoryHolder<'_>,
    source: (Handle<Memory>, usize),
    target: (Handle<Memory>, usize),
    size: usize,
) -> Result<Action> {
    let (from, to) = (buffer_in(operands, source.0)?, buffer_in(operands, target.0)?);
    Area::linear(&from, source.1, size)?.copy_to(Area::linear(&to, target.1, size)?)
}

pub fn copy_rect(
    operands: &mut MemoryHolder<'_>,
    source: (Handle<Memory>, Rect),
    target: (Handle<Memory>, Rect),
    region: In<[usize; 3]>,
) -> Result<Action> {
    let (from, to, extent) =
        (buffer_in(operands, source.0)?, buffer_in(operands, target.0)?, extent_of(region)?);
    let is_same = Arc::ptr_eq(&from, &to);
    let (from, to) = (Area::rect(&from, source.1, extent)?, Area::rect(&to, target.1, extent)?);
    let agree = from.place.row_pitch == to.place.row_pitch && from.place.slice_pitch == to.place.slice_pitch;
    ensure!(
        !is_same || agree,
        CL_INVALID_VALUE,
        "a copy within one buffer has different pitches on its two sides"
    );
    from.copy_to(to)
}

pub fn pattern_at(pattern: BytesThenSize<'_>, offset: usize) -> Result<&[u8]> {
    let size = pattern.count();
    ensure!(
        offset.is_multiple_of(size),
        CL_INVALID_VALUE,
        "a fill starts at {offset:#x}, which is no multiple of its pattern's {size} bytes"
    );
    pattern.bytes().ok_or_else(|| error!(CL_INVALID_VALUE, "the pattern is null"))
}

pub fn fill(
    operands: &mut MemoryHolder<'_>,
    buffer: Handle<Memory>,
    pattern: BytesThenSize,
    offset: usize,
    size: usize,
) -> Result<Action> {
    Area::linear(&buffer_in(operands, buffer)?, offset, size)?.fill(pattern_at(pattern, offset)?)
}
