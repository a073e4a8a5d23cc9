//! Makes pipes. One is a buffer that only kernels can use, laid out as [`pipe_layout`] says.

use std::sync::Arc;

use weftcl_ir::pipe_layout;

use super::{Backing, Context, Memory};
use crate::Result;
use crate::sys::*;

#[derive(Clone, Copy)]
pub struct PipeShape {
    pub packet_size: u32,
    pub capacity: u32,
}

impl PipeShape {
    pub fn bytes(self) -> usize {
        pipe_layout::PACKETS as usize + self.packet_size as usize * self.capacity as usize
    }
}

impl Memory {
    pub fn new_pipe(context: Arc<Context>, flags: cl_mem_flags, shape: PipeShape) -> Result<Memory> {
        let backing = Backing::new(&context, shape.bytes(), None, None)?;
        // SAFETY: the backing was allocated with this size.
        let mut pipe = unsafe { Memory::new(context, flags, backing, shape.bytes(), None) };
        let mut header = [0u8; pipe_layout::PACKETS as usize];
        header[pipe_layout::CAPACITY as usize..][..4].copy_from_slice(&shape.capacity.to_le_bytes());
        // SAFETY: the new bytes start with room for the header, and nothing else uses them yet.
        unsafe { header.as_ptr().copy_to(std::ptr::with_exposed_provenance_mut(pipe.lend()), header.len()) };
        pipe.pipe = Some(shape);
        Ok(pipe)
    }
}
