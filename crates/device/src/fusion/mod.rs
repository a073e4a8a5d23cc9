//! Turns a run of element-wise launches that repeats into one launch.
//!
//! Every access of a fused launch is known to be in bounds, so it has no fault to report. Each byte that it writes is
//! touched by one work-item alone, so the members need not wait for each other.

mod forms;
mod recurring;

use std::sync::Arc;

use parking_lot::Mutex;
use weftcl_builtins::Region;
use weftcl_exec::{Argument, NdRange};
use weftcl_host::config::{Topic, log};
use weftcl_host::os::PerProcess;
use weftcl_ir::analysis::Interval;
use weftcl_ir::fusion::{FusedMember, OwnBytes, PointerUse, Shadow, join};
use weftcl_ir::{AddressSpace, KernelInfo, Module, Parameter, ParameterKind, Type, VerifiedModule};

use self::forms::ElementForm;
pub(crate) use self::forms::ElementForms;
use self::recurring::Recurring;
use crate::{DeviceKernel, Executable, Launch};

/// The time that a run must have taken before its kernel is made.
const WORTH_FUSING_NANOS: u64 = 2_000_000;
/// A fused launch is dropped if its native code takes this many times as long as its members did.
const LOSING_RATIO: u64 = 2;

/// All that a fused kernel depends on: each member's form with its parameters, and the written arrays.
type Signature = (Vec<(u64, Vec<(usize, usize)>)>, Vec<Shadow>);

static KERNELS: PerProcess<Mutex<Recurring<Signature, Arc<DeviceKernel>>>> = PerProcess::new(Mutex::default);

/// Launches that can run as one.
#[derive(Clone, Default)]
pub struct Fusion<'a> {
    members: Vec<Member<'a>>,
    operands: Vec<Operand>,
}

#[derive(Clone)]
struct Member<'a> {
    launch: &'a Launch,
    form: Arc<ElementForm>,
    /// For each of its words that it uses, the operand.
    operands: Vec<(usize, usize)>,
}

#[derive(Clone, Copy)]
enum Operand {
    Value(Type, u64),
    Array(Array),
}

#[derive(Clone, Copy)]
struct Array {
    address: u64,
    region: Region,
    is_written: bool,
    /// Counted from the address.
    bytes: Interval,
    own: Option<OwnBytes>,
}

impl Array {
    fn touched(&self) -> Option<Interval> {
        self.bytes.plus(Interval::exactly(self.address)?)
    }

    /// Counts all the bytes that a shadow loads. Gives nothing if work-items share written bytes, or may leave the object.
    fn checked(mut self, extent: [i64; 3]) -> Option<Array> {
        if self.is_written {
            self.bytes = self.own?.if_exclusive(extent)?;
        }
        let Interval(first, last) = self.touched()?;
        self.region
            .allows(first as u64, last.abs_diff(first).checked_add(1)?, self.is_written)
            .then_some(self)
    }

    fn clashes_with(&self, other: &Array) -> bool {
        let meet = |(a, b): (Interval, Interval)| a.0 <= b.1 && b.0 <= a.1;
        (self.is_written || other.is_written) && self.touched().zip(other.touched()).is_none_or(meet)
    }
}

impl<'a> Fusion<'a> {
    /// Takes as many of the launches as can run as one, in this order. Gives nothing if that would gain nothing.
    pub fn new(launches: impl IntoIterator<Item = &'a Launch>) -> Option<Fusion<'a>> {
        let mut fusion = Fusion::default();
        // All forms are asked for, so that a new run learns them at once.
        let forms = Vec::from_iter(launches.into_iter().map(|launch| (launch, launch.element_form())));
        for (launch, form) in forms {
            match form.and_then(|form| fusion.clone().followed_by(launch, form)) {
                Some(longer) => fusion = longer,
                None => break,
            }
        }
        (fusion.members.len() > 1 || fusion.members.first()?.form.kernel.was_loop).then_some(fusion)
    }

    fn followed_by(mut self, launch: &'a Launch, form: Arc<ElementForm>) -> Option<Fusion<'a>> {
        let suits = |first: &Member| {
            first.form.kernel.extent == form.kernel.extent
                && first.launch.kernel().info().flushes_denormals == launch.kernel().info().flushes_denormals
        };
        self.members.first().is_none_or(suits).then_some(())?;
        let operand_of = |&word: &usize| {
            let data = &launch.prepared().plan.words[word];
            let (argument, ty) = (&launch.arguments()[data.parameter], form.kernel.type_of_word(word));
            let pointer = form.kernel.pointers.iter().find(|pointer| pointer.word == word);
            let operand = match (argument, pointer) {
                (
                    &Argument::Pointer { address, region, .. },
                    Some(&PointerUse { is_written, bytes, own, .. }),
                ) => self.add_array(Array { address, region, is_written, bytes, own }, form.kernel.extent)?,
                (&Argument::Pointer { address, .. }, None) => self.add(Operand::Value(ty, address)),
                (_, None) if matches!(data.kind, ParameterKind::Value { .. }) => {
                    self.add(Operand::Value(ty, argument.bits(ty, data.element)))
                }
                _ => return None,
            };
            Some((word, operand))
        };
        let operands = form.used_words.iter().map(operand_of).collect::<Option<_>>()?;
        self.members.push(Member { launch, form, operands });
        Some(self)
    }

    fn add(&mut self, operand: Operand) -> usize {
        self.operands.push(operand);
        self.operands.len() - 1
    }

    fn arrays(&self) -> impl Iterator<Item = (usize, &Array)> {
        self.operands.iter().enumerate().filter_map(|(index, operand)| match operand {
            Operand::Array(array) => Some((index, array)),
            Operand::Value(..) => None,
        })
    }

    fn add_array(&mut self, mut new: Array, extent: [i64; 3]) -> Option<usize> {
        let same = self.arrays().find(|(_, old)| (old.address, old.region) == (new.address, new.region));
        if let Some((_, old)) = same {
            (new.is_written, new.bytes) = (new.is_written || old.is_written, new.bytes.union(old.bytes));
            new.own = new.own.zip(old.own).and_then(|(one, other)| one.united(other));
        }
        let (new, same) = (new.checked(extent)?, same.map(|(index, _)| index));
        self.arrays().all(|(index, old)| Some(index) == same || !old.clashes_with(&new)).then_some(())?;
        let index = same.unwrap_or_else(|| self.add(Operand::Array(new)));
        self.operands[index] = Operand::Array(new);
        Some(index)
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    pub fn written_objects(&self) -> impl Iterator<Item = Region> {
        self.arrays().filter(|(_, array)| array.is_written).map(|(_, array)| array.region)
    }

    /// Gives the launch, once the run has repeated often enough. It need not store what `is_discarded`.
    pub fn launch(&self, is_discarded: impl Fn(Region) -> bool) -> Option<Launch> {
        let shadows = self.arrays().filter(|(_, array)| array.is_written).map(|(parameter, array)| {
            Some(Shadow { parameter, own: array.own?, is_discarded: is_discarded(array.region) })
        });
        let members = self.members.iter().map(|member| (member.form.serial, member.operands.clone()));
        let signature: Signature = (members.collect(), shadows.collect::<Option<_>>()?);
        let nanos = self.members.iter().map(|member| member.launch.nanos()).fold(0, u64::saturating_add);
        let first = &self.members[0];
        let weighs = first.launch.kernel().settings.weighs_chains;
        let least = if weighs { WORTH_FUSING_NANOS } else { 0 };
        let kernel = Recurring::get(KERNELS.get(), &signature, nanos, least, || self.kernel(&signature.1))??;

        let arguments = self.operands.iter().map(|operand| match *operand {
            Operand::Value(ty, bits) => Argument::Bytes(bits.to_le_bytes()[..ty.bytes() as usize].into()),
            Operand::Array(Array { address, region, .. }) => {
                Argument::Pointer { address, region, reach: weftcl_exec::Reach::Object }
            }
        });
        let global = first.form.kernel.extent.map(|size| size as usize);
        let range = NdRange { dimensions: 3, offset: [0; 3], global, local: [1; 3] };
        let launch = Launch::new(kernel, arguments.collect(), None, range).ok()?;
        // A dropped launch is never timed again, so it is judged by its best time.
        let has_lost = weighs && launch.least_native_nanos().is_some_and(|own| own / LOSING_RATIO > nanos);
        (!has_lost).then_some(launch)
    }

    fn kernel(&self, shadows: &[Shadow]) -> Option<Arc<DeviceKernel>> {
        let (types, parameters): (Vec<Type>, Vec<Parameter>) = (self.operands.iter())
            .map(|operand| match *operand {
                Operand::Value(ty, _) => {
                    (ty, ParameterKind::Value { size: ty.bytes() as usize, element: ty, count: 1 })
                }
                Operand::Array(_) => (Type::I64, ParameterKind::Pointer(AddressSpace::Global)),
            })
            .map(|(ty, kind)| (ty, Parameter::unnamed(kind)))
            .unzip();
        let kernels = Vec::from_iter(self.members.iter().map(|member| member.launch.kernel()));
        let name = Vec::from_iter(kernels.iter().map(|kernel| &*kernel.info().name)).join("+");
        let members = (self.members.iter())
            .map(|member| FusedMember { kernel: &member.form.kernel, parameters: member.operands.clone() });
        let mut module = Module::default();
        let function = module.functions.push(join(&name, &types, &Vec::from_iter(members), shadows));
        let discarded = shadows.iter().filter(|shadow| shadow.is_discarded).count();
        log(
            Topic::Perf,
            format_args!(
                "kernel {name} is fused, and leaves {discarded} of its {} arrays unstored",
                shadows.len()
            ),
        );
        module.kernels.push(KernelInfo { name, function, parameters, ..kernels[0].info().clone() });
        let executable =
            Executable::with_settings(VerifiedModule::new(module).ok()?, kernels[0].settings).ok()?;
        executable.kernels().first().cloned()
    }
}
