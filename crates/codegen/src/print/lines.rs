//! Gives the printed instructions their source lines, so that clang writes a line table.

use weftcl_ir::SourceLine;

/// The metadata nodes before it are those of every module.
const UNIT: usize = 3;

/// A function's node.
pub fn scope_of(function: usize) -> usize {
    UNIT + 4 + function
}

/// What follows an instruction. The column carries the number of the file.
pub fn location(SourceLine { file, line }: SourceLine, scope: usize) -> String {
    format!(", !dbg !DILocation(line: {line}, column: {}, scope: !{scope})", file.min(u16::MAX.into()))
}

pub fn metadata(functions: usize) -> String {
    let [file, signature, version] = [1, 2, 3].map(|offset| UNIT + offset);
    let head = format!(
        "!llvm.dbg.cu = !{{!{UNIT}}}
!llvm.module.flags = !{{!{version}}}
!{UNIT} = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !{file}, emissionKind: LineTablesOnly)
!{file} = !DIFile(filename: \"kernel\", directory: \"\")
!{signature} = !DISubroutineType(types: !{{}})
!{version} = !{{i32 2, !\"Debug Info Version\", i32 3}}
"
    );
    (0..functions).map(scope_of).fold(head, |text, scope| {
        let fields = format!("file: !{file}, type: !{signature}, spFlags: DISPFlagDefinition, unit: !{UNIT}");
        text + &format!("!{scope} = distinct !DISubprogram(name: \"kernel\", {fields})\n")
    })
}
