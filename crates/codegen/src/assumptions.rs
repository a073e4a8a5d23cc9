//! What a kernel's launches have in common. Code is made for a list of such facts, and runs only where all hold.

use weftcl_ir::ImageQuery;

/// In rising order of how much is taken for granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assumes {
    /// Only how the grid is laid out.
    Layout,
    /// Also what seldom changes, such as the local size.
    Structure,
    /// Also the sizes of the range and the buffers, and the integers that steer the kernel.
    Values,
}

/// Dimensions are the grid's, and a number is an index into the plan's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    Axis,
    /// The code runs one work-group at a time, and not any box of work-items.
    RunsGroups,
    /// The size of every group.
    Local(u8),
    NoOffset,
    SmallIds,
    SmallObjects,
    /// No memory that is written is also reached through another argument. The value is a [`Distinct`].
    Distinct,
    /// Every row of a unit starts and ends on a multiple of the widest batch.
    EvenRows,
    /// The length of a unit's rows, if they are shorter than that.
    ShortRows,
    /// The channel order above the channel type.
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
    /// Only those inside their own objects, since a pointer may reach another's.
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
