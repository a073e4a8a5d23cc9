//! Runs any module for a bounded time, on memory whose context must stay untouched.

use std::cell::Cell;
use std::sync::Arc;

use weftcl_builtins::{Image, Region, Sampler};
use weftcl_device::{DeviceKernel, DeviceSettings, Executable, Launch, Outcome};
use weftcl_exec::{Argument, NdRange};
use weftcl_host::config::Native;
use weftcl_ir::{
    AddressSpace, Arith, Block, Builder, Edge, Function, Global, GlobalId, Op, ParameterKind, Terminator,
    Type, VerifiedModule,
};

pub fn interpreted() -> DeviceSettings {
    DeviceSettings::with_native(Native::Off)
}
/// The loop trips and calls that a run may take.
const FUEL: u64 = 300;
/// Larger variables would only test the machine's memory.
const MAX_BYTES: u64 = 1 << 16;
const MARGIN: usize = 4096;

pub struct GuardedMemory(Vec<Cell<u8>>);

impl GuardedMemory {
    pub fn new(contents: &[u8]) -> GuardedMemory {
        GuardedMemory([&[0; MARGIN], contents, &[0; MARGIN]].concat().into_iter().map(Cell::new).collect())
    }

    fn region(&self) -> Region {
        // SAFETY: the bytes are cells, and every launch here ends before its memory is dropped.
        unsafe { Region::new(self.0[MARGIN..].as_ptr().cast_mut().cast(), self.0.len() - 2 * MARGIN, true) }
    }

    pub fn as_argument(&self) -> Argument {
        Argument::pointer_to(self.region())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let mut bytes: Vec<u8> = self.0.into_iter().map(Cell::into_inner).collect();
        let contents = bytes.drain(MARGIN..bytes.len() - MARGIN).collect();
        assert!(bytes == [0; 2 * MARGIN], "a kernel wrote outside its memory");
        contents
    }
}

pub fn run_bounded(module: VerifiedModule) {
    if module.globals.values().any(|global| global.size > MAX_BYTES) {
        return;
    }
    let load = |module| Executable::with_settings(module, interpreted()).unwrap();
    // Fuel would keep the optimiser from some of its work, so it also sees the module without.
    load(module.clone()).kernels().iter().for_each(|kernel| _ = kernel.dump_ir());
    let mut module = module.into_inner();
    let tank = module.globals.push(Global {
        name: "fuel".into(),
        space: AddressSpace::Global,
        size: 8,
        align: 8,
        contents: Vec::new(),
        relocations: Vec::new(),
    });
    module.functions.values_mut().for_each(|function| burn_fuel(function, tank));
    let module = VerifiedModule::new(module).unwrap();

    for kernel in load(module).kernels().iter().filter(|it| it.private_memory_size() as u64 <= MAX_BYTES) {
        let memory = GuardedMemory::new(&std::array::from_fn::<u8, 1024, _>(|at| {
            if at % 4 == 0 { (at / 4) as u8 } else { 0 }
        }));
        let arguments =
            kernel.info().parameters.iter().map(|parameter| argument_for(&parameter.kind, &memory));
        run_kernel(kernel, arguments.collect(), 40, &Outcome::default());
        memory.into_bytes();
    }
}

/// Makes the function return before each block with a back edge or a call, once the fuel is used up.
fn burn_fuel(function: &mut Function, tank: GlobalId) {
    let cfg = function.cfg();
    let give_up = function.add_block(&[]);
    let zeros = function.returns.clone().into_iter().map(|ty| function.constant(ty, 0)).collect();
    function.blocks[give_up].terminator = Terminator::Return(zeros);
    let goes_back =
        |block: Block| function.successors(block).any(|next| cfg.position(next) <= cfg.position(block));
    let calls = |block: Block| function.insts_of(block).any(|inst| matches!(inst.op, Op::Call(_)));
    for block in Vec::from_iter(cfg.order.iter().copied().filter(|&block| goes_back(block) || calls(block))) {
        let rest = function.add_block(&[]);
        function.blocks[rest].insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[rest].terminator = std::mem::take(&mut function.blocks[block].terminator);
        let mut builder = Builder::new(function, block);
        let address = builder.emit_one(Op::GlobalAddress(tank), &[], Type::I64);
        let used = builder.load(address, Type::I64);
        let more = builder.with_constant(Arith::Add, used, 1);
        builder.store(address, more);
        let has_fuel = builder.with_constant(Arith::ULt, used, FUEL);
        builder.branch(has_fuel, Edge::new(rest, &[]), Edge::new(give_up, &[]));
    }
}

fn argument_for(kind: &ParameterKind, memory: &GuardedMemory) -> Argument {
    match *kind {
        ParameterKind::Pointer(AddressSpace::Local) => Argument::Local(512),
        ParameterKind::Pointer(_) => memory.as_argument(),
        ParameterKind::Value { size, .. } | ParameterKind::Struct { size } => Argument::Bytes(
            (0..size.min(MAX_BYTES as usize)).map(|at| if at % 4 == 0 { 5 } else { 0 }).collect(),
        ),
        // Linear and mirrored, on RGBA of normalised bytes.
        ParameterKind::Sampler => Argument::Sampler(Sampler(0x29)),
        ParameterKind::Image { shape, .. } => Argument::Image(Box::new(Image {
            pixels: memory.region(),
            shape,
            extent: [256, 1, 1],
            row_pitch: 1024,
            slice_pitch: 1024,
            channel_order: 0x10b5,
            channel_type: 0x10d2,
        })),
    }
}

/// Runs one work-group, unless the device refuses it. The native tier's text is written, but not compiled.
pub fn run_kernel(kernel: &Arc<DeviceKernel>, arguments: Vec<Argument>, items: usize, outcome: &Outcome) {
    let range = NdRange { dimensions: 1, offset: [0; 3], global: [items, 1, 1], local: [items, 1, 1] };
    if let Ok(launch) = Launch::new(kernel.clone(), arguments.into(), None, range) {
        let _ = launch.run(0..launch.unit_count(), outcome);
        let _ = (items > 1).then(|| launch.dump_native());
    }
}
