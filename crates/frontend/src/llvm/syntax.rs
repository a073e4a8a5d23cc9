//! A module as it was read. Names and strings keep their escapes, and nothing has been checked but the grammar.

use spirv::Op;

use super::{Layouts, Metadata, Space, Type};

#[derive(Default)]
pub struct LlvmModule<'a> {
    pub layouts: Layouts,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<LlvmFunction<'a>>,
    /// Each is a new name, and the name that it stands for.
    pub aliases: Vec<(&'a str, &'a str)>,
    /// The functions that run before the first kernel and after the last, in their order.
    pub constructors: Vec<&'a str>,
    pub destructors: Vec<&'a str>,
    pub metadata: Metadata<'a>,
}

/// How other units see a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LlvmLinkage {
    Hidden,
    Exported,
    /// Another unit's definition may replace it.
    Weak,
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub linkage: LlvmLinkage,
    pub space: Space,
    pub ty: Type,
    /// A variable of another unit has none.
    pub initial: Option<LlvmOperand<'a>>,
    pub alignment: u32,
    /// The metadata node that describes it.
    pub description: Option<u32>,
}

pub struct LlvmFunction<'a> {
    pub name: &'a str,
    pub linkage: LlvmLinkage,
    pub is_kernel: bool,
    pub result: Type,
    pub parameters: Vec<LlvmParameter<'a>>,
    /// The metadata nodes, by topic.
    pub attachments: Vec<(&'a str, u32)>,
    /// A function of another unit, or a built-in, has none.
    pub blocks: Vec<BasicBlock<'a>>,
}

impl LlvmFunction<'_> {
    pub fn attachment(&self, topic: &str) -> Option<u32> {
        self.attachments.iter().find(|it| it.0 == topic).map(|it| it.1)
    }
}

pub struct LlvmParameter<'a> {
    pub name: &'a str,
    pub ty: Type,
    pub attributes: Attributes,
}

/// What a parameter or argument says about the memory that it points to.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub pointee: Option<Type>,
    /// The callee has a copy of its own.
    pub is_by_value: bool,
    pub alignment: Option<u32>,
}

pub struct BasicBlock<'a> {
    /// Empty for an entry block that is not named.
    pub label: &'a str,
    pub instructions: Vec<LlvmInstruction<'a>>,
}

pub struct LlvmInstruction<'a> {
    pub result: Option<&'a str>,
    pub operation: LlvmOperation<'a>,
    /// The metadata node of its place in the source.
    pub place: Option<u32>,
}

pub struct LlvmOperation<'a> {
    pub opcode: Opcode<'a>,
    /// In the order of the text. A label is a [`LlvmTerm::Local`].
    pub operands: Vec<LlvmOperand<'a>>,
    pub is_volatile: bool,
    pub is_atomic: bool,
    /// `nsw`: its operands are signed, and must not overflow.
    pub has_no_signed_wrap: bool,
    /// For a call, the least that an argument promises.
    pub alignment: Option<u32>,
}

/// Where SPIR-V has an instruction with the same meaning, that stands for LLVM's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode<'a> {
    Binary(Op),
    Compare(Op),
    Cast(Op, Type),
    Negate,
    Freeze,
    Select,
    Alloca(Type),
    Load(Type),
    Store,
    /// `getelementptr`, with the type that its first index steps over.
    Address(Type),
    /// `atomicrmw`, with its operation.
    Update(&'a str),
    /// `cmpxchg`, with the type of the struct that it returns.
    CompareExchange(Type),
    Fence,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue,
    InsertValue,
    /// The operands are pairs of a value and a label.
    Phi(Type),
    Call(&'a str, Type),
    Branch,
    Switch,
    Return,
    Unreachable,
    /// The variable that this metadata node describes is at the operand's address. One that a block has captured is at an
    /// offset in the block, which the operand is or holds.
    Declare {
        variable: u32,
        offset_in_block: Option<u32>,
    },
    /// Holds a description of the unsupported instruction.
    Unsupported(&'a str),
}

pub struct LlvmOperand<'a> {
    pub ty: Type,
    pub term: LlvmTerm<'a>,
}

pub enum LlvmTerm<'a> {
    Local(&'a str),
    Global(&'a str),
    Zero,
    Undefined,
    /// An integer or a float, from the lowest word up. Further words repeat the last.
    Bits([u64; 3]),
    /// An array of bytes.
    Text(&'a str),
    Elements(Vec<LlvmOperand<'a>>),
    Splat(Box<LlvmOperand<'a>>),
    Expression(Box<LlvmOperation<'a>>),
}

impl<'a> LlvmOperand<'a> {
    pub fn local(&self) -> Option<&'a str> {
        if let LlvmTerm::Local(name) = self.term { Some(name) } else { None }
    }

    /// The function or variable that it is the address of, through any casts.
    pub fn global(&self) -> Option<&'a str> {
        match &self.term {
            LlvmTerm::Global(name) => Some(name),
            LlvmTerm::Expression(cast) if matches!(cast.opcode, Opcode::Cast(..)) => {
                cast.operands.first()?.global()
            }
            _ => None,
        }
    }

    /// The lowest word of a constant scalar.
    pub fn number(&self) -> Option<u64> {
        match self.term {
            LlvmTerm::Bits([low, ..]) => Some(low),
            LlvmTerm::Zero => Some(0),
            _ => None,
        }
    }
}
