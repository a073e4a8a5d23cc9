//! Describes the facts that a variant of native code assumes. The variant runs only for launches where all hold.

use weftcl_ir::ImageQuery;

/// How much a variant assumes, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assumes {
    /// Only how the grid is laid out.
    Layout,
    /// Also what seldom changes, such as the local size.
    Structure,
    /// Also the sizes of the range and the buffers, and the integers that decide the kernel's branches and addresses.
    Values,
}

/// Something that can be assumed of a launch. A `u8` is a dimension of the grid, and a `usize` is an index into the
/// plan's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    Axis,
    /// Each unit is a work-group, and not an arbitrary tile of the range.
    RunsGroups,
    /// The size of every group.
    Local(u8),
    NoOffset,
    SmallIds,
    SmallObjects,
    /// Each pointer argument is the start of all that it may reach, unless that is other allocations.
    PointersAtStart,
    /// No memory that is written is also reached through another argument. The value is a [`Distinct`].
    Distinct,
    /// Every row of a unit starts and ends on a multiple of the widest batch.
    EvenRows,
    /// Every unit has a multiple of the most rows that a tile may have.
    WholeTiles,
    /// The length of a unit's rows, if they are shorter than the widest batch.
    ShortRows,
    /// Each thread can have a copy of its own of this word's object, since that is small and the host cannot watch it.
    Combinable(usize),
    /// An image's channel order in the high 32 bits, and its channel type in the low 32.
    Format(usize),
    Sampler(usize),
    Global(u8),
    UnitWidth,
    Argument(usize),
    Room {
        object: usize,
        is_write: bool,
    },
    Image(usize, ImageQuery),
}

/// Which accesses through different arguments are sure to touch different bytes.
#[derive(Clone, Copy)]
pub enum Distinct {
    Always = 1,
    /// Only accesses that are in bounds, since an out-of-bounds pointer may reach another argument's object.
    InBounds,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assumptions(pub Vec<(Fact, u64)>);

impl Fact {
    pub fn level(self) -> Assumes {
        use Fact::*;
        match self {
            Axis | RunsGroups => Assumes::Layout,
            Global(_) | UnitWidth | Argument(_) | Room { .. } | Image(..) => Assumes::Values,
            _ => Assumes::Structure,
        }
    }
}

impl Assumptions {
    pub fn get(&self, wanted: Fact) -> Option<u64> {
        self.0.iter().find(|(fact, _)| *fact == wanted).map(|&(_, value)| value)
    }

    pub fn has(&self, fact: Fact) -> bool {
        self.get(fact).is_some_and(|value| value != 0)
    }

    pub fn facts(&self) -> &[(Fact, u64)] {
        &self.0
    }

    pub fn keeping(&self, is_kept: impl Fn(Fact) -> bool) -> Assumptions {
        Assumptions(self.0.iter().copied().filter(|&(fact, _)| is_kept(fact)).collect())
    }

    pub fn up_to(&self, level: Assumes) -> Assumptions {
        self.keeping(|fact| fact.level() <= level)
    }

    pub fn level(&self) -> Assumes {
        self.0.iter().map(|(fact, _)| fact.level()).max().unwrap_or(Assumes::Layout)
    }
}
