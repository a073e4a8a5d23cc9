//! A capture, and its file. `docs/captures.md` has the layout.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use weftcl_builtins::PixelFormat;
use weftcl_frontend::PortableSource;

const MAGIC: &[u8; 8] = b"WeftCap\0";
const FORMAT: u64 = 1;

#[derive(Debug, thiserror::Error)]
pub enum BadCapture {
    #[error("it is not a capture")]
    Foreign,
    #[error("it has format {0}, and this version reads format {FORMAT}")]
    Format(u64),
    #[error("it is damaged or cut short")]
    Damaged,
    #[error("it is malformed: {0}")]
    Malformed(String),
}

/// One launch, with all that it takes to run it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Capture {
    pub kernel: String,
    pub range: CapturedRange,
    pub arguments: Vec<CapturedArgument>,
    pub memories: Vec<CapturedMemory>,
    /// Arguments or memories hold addresses of memories, which a replay must move.
    pub holds_addresses: bool,
    /// The device that gave the results, by the name of its profile.
    pub device: String,
    /// One for each unit of the program, or none if some unit has none.
    pub sources: Vec<PortableSource>,
    /// The program, as a binary of this driver.
    #[serde(skip)]
    pub binary: Vec<u8>,
}

/// Each list has a number for each dimension.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CapturedRange {
    pub offset: Vec<usize>,
    pub global: Vec<usize>,
    pub local: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CapturedArgument {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub value: CapturedValue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CapturedValue {
    Bytes(Vec<u8>),
    Null,
    /// The object is the `size` bytes from `start` of a memory, and the pointer leads `offset` bytes into it.
    Pointer {
        memory: usize,
        start: usize,
        size: usize,
        offset: usize,
    },
    Local(usize),
    Image(CapturedImage),
    /// OpenCL C's `CLK_*` bits.
    Sampler(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CapturedImage {
    pub memory: usize,
    pub start: usize,
    #[serde(rename = "type")]
    pub image_type: ImageType,
    /// An array's layers count as its depth.
    pub extent: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
    pub channel_order: u32,
    pub channel_type: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageType {
    Image1d,
    Image1dBuffer,
    Image1dArray,
    Image2d,
    Image2dArray,
    Image3d,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CapturedMemory {
    /// Where it was in the captured process.
    pub address: u64,
    #[serde(skip)]
    pub before: Vec<u8>,
    /// Empty if the launch changed nothing.
    #[serde(skip)]
    pub after: Vec<u8>,
}

impl CapturedMemory {
    pub fn result(&self) -> &[u8] {
        if self.after.is_empty() { &self.before } else { &self.after }
    }
}

impl CapturedImage {
    pub fn format(&self) -> Option<PixelFormat> {
        PixelFormat::new(self.channel_order, self.channel_type)
    }

    /// The bytes from its first pixel to the end of its last, if its rows and slices lie apart.
    pub fn span(&self) -> Option<usize> {
        let [width, height, depth] = self.extent;
        let mut span = width.checked_mul(self.format()?.bytes).filter(|&row| row > 0)?;
        for (count, pitch) in [(height, self.row_pitch), (depth, self.slice_pitch)] {
            span = count
                .checked_sub(1)?
                .checked_mul(pitch)?
                .checked_add(span)
                .filter(|_| count == 1 || pitch >= span)?;
        }
        let is_flat = match self.image_type {
            ImageType::Image1d | ImageType::Image1dBuffer => [height, depth] == [1; 2],
            ImageType::Image1dArray => height == 1,
            ImageType::Image2d => depth == 1,
            ImageType::Image2dArray | ImageType::Image3d => true,
        };
        is_flat.then_some(span)
    }
}

impl Capture {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (description, mut hasher) = (serde_json::to_vec(self)?, blake3::Hasher::new());
        let mut put = |bytes: &[u8]| {
            hasher.update(bytes);
            out.write_all(bytes)
        };
        put(MAGIC)?;
        put(&FORMAT.to_le_bytes())?;
        let memories = self.memories.iter().flat_map(|memory| [&memory.before, &memory.after]);
        for block in [&description, &self.binary].into_iter().chain(memories) {
            put(&(block.len() as u64).to_le_bytes())?;
            put(block)?;
        }
        out.write_all(hasher.finalize().as_bytes())
    }

    /// Any bytes are safe. In the result, every argument lies inside its memory.
    pub fn decode(bytes: &[u8]) -> Result<Capture, BadCapture> {
        let (format, _) = bytes
            .strip_prefix(MAGIC)
            .ok_or(BadCapture::Foreign)?
            .split_first_chunk()
            .ok_or(BadCapture::Damaged)?;
        if u64::from_le_bytes(*format) != FORMAT {
            return Err(BadCapture::Format(u64::from_le_bytes(*format)));
        }
        let intact =
            bytes.split_last_chunk::<32>().filter(|(body, checksum)| blake3::hash(body) == **checksum);
        Capture::from_blocks(intact.and_then(|(body, _)| body.get(16..)).ok_or(BadCapture::Damaged)?)
    }

    /// Reads what lies between the format and the checksum.
    pub fn from_blocks(mut rest: &[u8]) -> Result<Capture, BadCapture> {
        let mut block = || {
            let (length, after) = rest.split_first_chunk().ok_or(BadCapture::Damaged)?;
            let block;
            (block, rest) =
                after.split_at_checked(u64::from_le_bytes(*length) as usize).ok_or(BadCapture::Damaged)?;
            Ok(block)
        };
        let mut capture: Capture =
            serde_json::from_slice(block()?).map_err(|problem| BadCapture::Malformed(problem.to_string()))?;
        capture.binary = block()?.to_vec();
        for memory in &mut capture.memories {
            (memory.before, memory.after) = (block()?.to_vec(), block()?.to_vec());
        }
        capture.check().map(|()| capture).map_err(BadCapture::Malformed)
    }

    fn check(&self) -> Result<(), String> {
        let CapturedRange { offset, global, local } = &self.range;
        if !(1..=3).contains(&global.len()) || offset.len() != global.len() || local.len() != global.len() {
            return Err("its range needs one to three dimensions".into());
        }
        if self
            .memories
            .iter()
            .any(|memory| memory.before.is_empty() || memory.result().len() != memory.before.len())
        {
            return Err("a memory is empty, or changes its size".into());
        }
        let fits = |memory: usize, start: usize, size: Option<usize>| {
            let end = size.and_then(|size| start.checked_add(size));
            self.memories.get(memory).zip(end).is_some_and(|(memory, end)| end <= memory.before.len())
        };
        let is_outside = |argument: &CapturedArgument| match argument.value {
            CapturedValue::Pointer { memory, start, size, offset } => {
                offset > size || !fits(memory, start, Some(size))
            }
            CapturedValue::Image(image) => !fits(image.memory, image.start, image.span()),
            _ => false,
        };
        self.arguments
            .iter()
            .position(is_outside)
            .map_or(Ok(()), |at| Err(format!("argument {at} lies outside its memory")))
    }

    /// The memory that an address of the captured process leads into, and the offset. Its end counts too.
    pub fn locate(&self, address: u64) -> Option<(usize, usize)> {
        let memory = self.memories.partition_point(|memory| memory.address <= address).checked_sub(1)?;
        let offset = address.checked_sub(self.memories[memory].address)? as usize;
        (offset <= self.memories[memory].before.len()).then_some((memory, offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn small() -> Capture {
        let value = CapturedValue::Pointer { memory: 0, start: 2, size: 2, offset: 1 };
        Capture {
            kernel: "k".into(),
            range: CapturedRange { offset: vec![0], global: vec![4], local: vec![2] },
            arguments: vec![CapturedArgument { name: "a".into(), type_name: "char*".into(), value }],
            memories: vec![CapturedMemory { address: 4096, before: vec![1; 4], after: vec![2; 4] }],
            binary: vec![9; 3],
            ..Capture::default()
        }
    }

    fn encoded(capture: &Capture) -> Vec<u8> {
        let mut bytes = Vec::new();
        capture.write(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn every_cut_and_flipped_bit_is_noticed() {
        let bytes = encoded(&small());
        assert_eq!(Capture::decode(&bytes).unwrap(), small());
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 4;
            assert!(Capture::decode(&flipped).is_err() && Capture::decode(&bytes[..at]).is_err());
        }
    }

    #[test]
    fn an_argument_outside_its_memory_is_refused() {
        let image = CapturedImage {
            memory: 0,
            start: 0,
            image_type: ImageType::Image2d,
            extent: [1, 2, 1],
            row_pitch: 4,
            slice_pitch: 0,
            channel_order: 0x10B5,
            channel_type: 0x10D2,
        };
        let pointer = |memory, start, offset| CapturedValue::Pointer { memory, start, size: 2, offset };
        for value in [
            pointer(1, 0, 0),
            pointer(0, 3, 0),
            pointer(0, usize::MAX, 0),
            pointer(0, 0, 3),
            CapturedValue::Image(image),
        ] {
            let mut capture = small();
            capture.arguments[0].value = value;
            let problem = Capture::decode(&encoded(&capture)).unwrap_err().to_string();
            assert_eq!(problem, "it is malformed: argument 0 lies outside its memory");
        }
    }
}
