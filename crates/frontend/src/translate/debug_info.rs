//! Writes clang's description of scopes, variables and types as SPIR-V's debug instructions.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, SourceLanguage, StorageClass};
use weftcl_spirv::DebugOp;

use super::writer::{DEBUG_SET, storage_class};
use super::{Id, Section, Writer, text_of};
use crate::llvm::{Fields, Metadata, MetadataItem, Space, Type};

/// Nodes that nest more deeply are left out.
const MAX_DEPTH: u32 = 200;

/// An instruction's number and operands.
type Described = (u32, Vec<u32>);

pub struct DebugWriter<'m> {
    w: &'m Writer<'m>,
    metadata: &'m Metadata<'m>,
    ids: FxHashMap<u32, Id>,
    strings: FxHashMap<&'m str, Id>,
    /// The variables that blocks have captured.
    captures: FxHashSet<u32>,
    none: Id,
    unit: Id,
    no_expression: Id,
    depth: u32,
}

impl<'m> DebugWriter<'m> {
    pub fn new(w: &'m Writer<'m>, metadata: &'m Metadata<'m>) -> DebugWriter<'m> {
        let add = |op, operands: &[u32]| put(w, Section::Declarations, w.new_id(), op, operands);
        let source = add(DebugOp::SOURCE, &[w.string("<stdin>")]);
        let unit = add(DebugOp::COMPILATION_UNIT, &[0x10000, 4, source, SourceLanguage::OpenCL_C as u32]);
        let (none, no_expression) = (add(DebugOp::NONE, &[]), add(DebugOp::EXPRESSION, &[]));
        let (ids, strings, captures) = Default::default();
        DebugWriter { w, metadata, ids, strings, captures, none, unit, no_expression, depth: 0 }
    }

    /// The instructions that follow are in the scope of this place.
    pub fn enter(&mut self, scope: u32) {
        let scope = self.node(Some(scope));
        put(self.w, Section::Body, self.w.new_id(), DebugOp::SCOPE, &[scope]);
    }

    pub fn declare(&mut self, variable: u32, address: Id, is_captured: bool) {
        self.captures.extend(is_captured.then_some(variable));
        let operands = [self.node(Some(variable)), address, self.no_expression];
        put(self.w, Section::Body, self.w.new_id(), DebugOp::DECLARE, &operands);
    }

    pub fn global(&mut self, description: Option<u32>, variable: Id) {
        let expression = self.metadata.fields(description);
        if let Some(it) = self.metadata.fields(expression.and_then(|it| it.number("var"))) {
            let (head, name) = (self.head(it, "type"), self.string(it.text("name")));
            let operands = [&head[..], &[name, variable, 0]].concat();
            put(self.w, Section::Declarations, self.w.new_id(), DebugOp::GLOBAL_VARIABLE, &operands);
        }
    }

    fn string(&mut self, text: &'m str) -> Id {
        *self.strings.entry(text).or_insert_with(|| self.w.string(&text_of(text)))
    }

    fn constant(&self, it: &Fields<'_>, field: &str) -> Id {
        self.w.long(it.number::<i128>(field).unwrap_or(0) as u64).id
    }

    /// A node that only qualifies another, or moves it to another file, stands for that.
    fn node(&mut self, mut node: Option<u32>) -> Id {
        let metadata = self.metadata;
        for _ in 0..MAX_DEPTH {
            let Some(it) = metadata.fields(node) else { break };
            node = match (it.kind, it.text("tag")) {
                ("DILexicalBlockFile", _) => it.scope,
                ("DIDerivedType", "DW_TAG_pointer_type" | "DW_TAG_typedef" | "DW_TAG_member") => break,
                ("DIDerivedType", _) => it.number("baseType"),
                _ => break,
            };
        }
        let Some((node, it)) = node.zip(metadata.fields(node)).filter(|_| self.depth < MAX_DEPTH) else {
            return self.none;
        };
        if it.kind == "DICompileUnit" {
            return self.unit;
        }
        if let Some(&id) = self.ids.get(&node) {
            return id;
        }
        // A struct and its members name each other.
        let id = *self.ids.entry(node).or_insert(self.w.new_id());
        self.depth += 1;
        let (op, mut operands) = self.describe(it);
        // With this operand a capture is a parameter, and so has its value from the block's first line on.
        operands.extend((op == DebugOp::LOCAL_VARIABLE && self.captures.contains(&node)).then_some(1));
        self.depth -= 1;
        put(self.w, Section::Declarations, id, op, &operands)
    }

    fn list(&self, node: Option<u32>) -> impl Iterator<Item = Option<u32>> + use<'m> {
        let node_of =
            |item: &MetadataItem<'_>| if let MetadataItem::Node(node) = *item { Some(node) } else { None };
        self.metadata.list(node).iter().map(node_of)
    }

    /// The file, line, column and parent.
    fn place(&mut self, it: &'m Fields<'m>) -> [u32; 4] {
        let is_nested = self.metadata.fields(it.scope).is_some_and(|scope| scope.kind != "DIFile");
        [self.node(it.file), it.line, 0, if is_nested { self.node(it.scope) } else { self.unit }]
    }

    /// The name, the type in this field, and the place.
    fn head(&mut self, it: &'m Fields<'m>, field: &str) -> Vec<u32> {
        [&[self.string(it.text("name")), self.node(it.number(field))][..], &self.place(it)].concat()
    }

    fn describe(&mut self, it: &'m Fields<'m>) -> Described {
        let with = |head: Vec<u32>, rest: &[u32]| [&head[..], rest].concat();
        match (it.kind, it.text("tag")) {
            ("DIFile", _) => (DebugOp::SOURCE, vec![self.string(it.filename)]),
            ("DIBasicType", _) => {
                let encodings = ["boolean", "float", "signed", "signed_char", "unsigned", "unsigned_char"];
                let name = it.text("encoding").strip_prefix("DW_ATE_");
                let encoding =
                    encodings.iter().position(|&known| Some(known) == name).map_or(0, |at| at as u32 + 2);
                (DebugOp::BASIC, vec![self.string(it.text("name")), self.constant(it, "size"), encoding])
            }
            (_, "DW_TAG_pointer_type") => {
                let spaces = [Space::Private, Space::Global, Space::Constant, Space::Local];
                let space = it.number("dwarfAddressSpace").and_then(|number: usize| spaces.get(number));
                let class = space.map_or(StorageClass::Generic as u32, |&space| storage_class(space));
                (DebugOp::POINTER, vec![self.node(it.number("baseType")), class, 0])
            }
            (_, "DW_TAG_typedef") => (DebugOp::TYPEDEF, self.head(it, "baseType")),
            (_, "DW_TAG_member") => {
                let rest = [self.constant(it, "offset"), self.constant(it, "size"), 0];
                (DebugOp::MEMBER, with(self.head(it, "baseType"), &rest))
            }
            ("DICompositeType", _) => self.composite(it),
            ("DISubroutineType", _) => {
                let types = self.list(it.number("types")).map(|ty| self.node(ty));
                (DebugOp::FUNCTION_TYPE, [0].into_iter().chain(types).collect())
            }
            ("DISubprogram", _) => {
                let rest = [self.string(it.text("name")), 0, it.line, self.none];
                (DebugOp::FUNCTION, with(self.head(it, "type"), &rest))
            }
            ("DILexicalBlock", _) => (DebugOp::BLOCK, self.place(it).into()),
            ("DILocalVariable", _) => {
                let rest = Vec::from_iter([0].into_iter().chain(it.number::<u32>("arg")));
                (DebugOp::LOCAL_VARIABLE, with(self.head(it, "type"), &rest))
            }
            _ => (DebugOp::NONE, Vec::new()),
        }
    }

    fn composite(&mut self, it: &'m Fields<'m>) -> Described {
        let (metadata, elements) = (self.metadata, self.list(it.number("elements")));
        let fields = self.list(it.number("elements")).filter_map(|node| metadata.fields(node));
        match it.text("tag") {
            "DW_TAG_array_type" if it.text("flags") == "DIFlagVector" => {
                let count = fields.filter_map(|range| range.number("count"));
                (DebugOp::VECTOR, [self.node(it.number("baseType"))].into_iter().chain(count).collect())
            }
            "DW_TAG_array_type" => {
                let element = self.node(it.number("baseType"));
                (
                    DebugOp::ARRAY,
                    [element].into_iter().chain(fields.map(|it| self.constant(it, "count"))).collect(),
                )
            }
            "DW_TAG_enumeration_type" => {
                let mut operands = self.head(it, "baseType");
                operands.extend([self.constant(it, "size"), 0]);
                operands
                    .extend(fields.flat_map(|it| [self.constant(it, "value"), self.string(it.text("name"))]));
                (DebugOp::ENUM, operands)
            }
            tag => {
                let mut operands =
                    vec![self.string(it.text("name")), if tag == "DW_TAG_union_type" { 2 } else { 1 }];
                operands.extend(self.place(it));
                operands.extend([operands[0], self.constant(it, "size"), 0]);
                operands.extend(elements.map(|member| self.node(member)));
                (DebugOp::COMPOSITE, operands)
            }
        }
    }
}

fn put(w: &Writer<'_>, section: Section, id: Id, op: u32, operands: &[u32]) -> Id {
    // An instruction has room for no more, and a description is not worth a failed build.
    let operands = &operands[..operands.len().min(65_000)];
    w.put(section, Op::ExtInst, &[&[w.ty(Type::VOID), id, DEBUG_SET, op], operands].concat());
    id
}
