//! Tells one cause from another, and ignores what code generators and editors vary.
//!
//! Users store fingerprints in their baselines. A change here, or to what the checks pass in, needs a new version of
//! that format.

/// `marks` are names and lines of code. Their spacing, their numbers and the generated parts of names do not count.
pub fn fingerprint(check: &str, rule: &str, marks: &[String]) -> String {
    let mut marks: Vec<_> = marks.iter().map(|mark| shape_of(mark)).collect();
    marks.sort();
    marks.dedup();
    blake3::hash(format!("{check}\n{rule}\n{}", marks.join("\n")).as_bytes()).to_hex()[..16].to_owned()
}

/// A line of a kernel without its comments and the kernel's name.
pub fn code_of(line: &str, kernel: &str) -> String {
    let line = line.split("//").next().unwrap_or_default();
    let mut parts = line.split("/*");
    let first = parts.next().unwrap_or_default();
    let code =
        parts.fold(first.to_owned(), |code, part| code + " " + part.split_once("*/").map_or("", |it| it.1));
    let is_declared = |at: usize| code[at + kernel.len()..].trim_start().starts_with('(');
    match code.match_indices(kernel).find(|&(at, _)| is_declared(at) && code[..at].ends_with(' ')) {
        Some((at, _)) => format!("{}{}", &code[..at], &code[at + kernel.len()..]),
        None => code,
    }
}

fn shape_of(text: &str) -> String {
    let mut shape = String::new();
    for piece in text.split_inclusive(|letter: char| !letter.is_alphanumeric()) {
        let word = piece.trim_end_matches(|letter: char| !letter.is_alphanumeric());
        shape += stem(word);
        shape.extend(piece[word.len()..].chars().filter(|&mark| mark != '_' && !mark.is_whitespace()));
    }
    shape
}

/// What is left of one part of a name, between underscores, without a counter or a hash.
fn stem(part: &str) -> &str {
    match part.find(|letter: char| letter.is_ascii_digit()) {
        None => part,
        Some(_) if part.len() >= 6 && part.bytes().all(|byte| byte.is_ascii_hexdigit()) => "",
        Some(digit) => &part[..digit],
    }
}
