//! What decides how a program is lowered, besides its modules.

use weftcl_ir::{DEFAULT_SUB_GROUP_SIZE, SUB_GROUP_SIZES};

#[derive(Clone, Copy, Debug, Default)]
pub struct LinkOptions {
    pub math: MathOptions,
    pub device: DeviceTraits,
    /// Adds the [probes](weftcl_ir::Probe) that the checks need.
    pub probes: bool,
    /// Also adds those of the `portability` check.
    pub portability_probes: bool,
    /// Also adds those of the `numbers` check.
    pub number_probes: bool,
    pub source_probes: SourceProbes,
    /// The CPU has a fused multiply-add, so that is used where the module allows either form.
    pub has_fma: bool,
    /// The CPU may reorder plain accesses, so every fence needs an instruction.
    pub is_weakly_ordered: bool,
}

/// Which [probes of the source](weftcl_ir::SourceProbe) a program gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SourceProbes {
    #[default]
    None,
    /// Those that count lines and branches.
    Counting,
    /// One wherever a line starts or goes on, so that the time between two belongs to one line. It needs `probes`.
    Timing,
    /// Those of lines, calls and variables, with the program's [description](weftcl_ir::debug). It needs `probes`, and
    /// a program that links without this.
    Debugging,
}

/// The build options about arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MathOptions {
    /// `-cl-fast-relaxed-math`
    pub fast: bool,
    /// `-cl-denorms-are-zero`
    pub flushes_denormals: bool,
    /// `-cl-finite-math-only`
    pub assumes_finite: bool,
    /// `-cl-fp32-correctly-rounded-divide-sqrt`
    pub rounds_division: bool,
}

impl MathOptions {
    /// Has the options of both.
    pub fn with(self, other: MathOptions) -> MathOptions {
        MathOptions {
            fast: self.fast | other.fast,
            flushes_denormals: self.flushes_denormals | other.flushes_denormals,
            assumes_finite: self.assumes_finite | other.assumes_finite,
            rounds_division: self.rounds_division | other.rounds_division,
        }
    }

    /// Suits two units that are linked: it permits what both permit, and asks for what either asks for.
    pub fn strictest(self, other: MathOptions) -> MathOptions {
        MathOptions {
            fast: self.fast & other.fast,
            flushes_denormals: self.flushes_denormals & other.flushes_denormals,
            assumes_finite: self.assumes_finite & other.assumes_finite,
            rounds_division: self.rounds_division | other.rounds_division,
        }
    }
}

/// How the device behaves. The default is the CPU's own way.
#[derive(Clone, Copy, Debug)]
pub struct DeviceTraits {
    /// That of a kernel which requires none.
    pub sub_group_size: usize,
    /// The sum of the sizes that a kernel may require.
    pub sub_group_sizes: u64,
    /// See [`weftcl_ir::Module::lanes_in_step`].
    pub lanes_in_step: bool,
    /// Arithmetic is as approximate as a GPU's.
    pub is_loose: bool,
    pub has_coarse_half_functions: bool,
    pub lacks_denormals: bool,
}

impl Default for DeviceTraits {
    fn default() -> DeviceTraits {
        DeviceTraits {
            sub_group_size: DEFAULT_SUB_GROUP_SIZE,
            sub_group_sizes: SUB_GROUP_SIZES.iter().sum::<usize>() as u64,
            lanes_in_step: false,
            is_loose: false,
            has_coarse_half_functions: false,
            lacks_denormals: false,
        }
    }
}

impl LinkOptions {
    /// Whether floats that are denormal count as zero.
    pub(crate) fn flushes_denormals(&self) -> bool {
        self.device.lacks_denormals || self.device.is_loose && (self.math.flushes_denormals || self.math.fast)
    }
}
