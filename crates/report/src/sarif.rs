//! A run as SARIF 2.1.0, which code hosts show beside the lines of a change.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Merged, Place, Summary};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(summary: &Summary, root: &Path) -> Value {
    let rules: BTreeSet<_> = summary.findings.iter().map(rule_of).collect();
    let rules: Vec<_> = rules.into_iter().map(|id| json!({"id": id})).collect();
    let results: Vec<_> = summary.findings.iter().map(|merged| result(merged, root)).collect();
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "WeftCL", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "originalUriBaseIds": {"SRCROOT": {"uri": file_uri(&root.join(""))}},
            "results": results,
        }],
    })
}

fn rule_of(merged: &Merged) -> String {
    format!("{}/{}", merged.example.check, merged.example.rule)
}

fn result(merged: &Merged, root: &Path) -> Value {
    let finding = &merged.example;
    // A viewer needs a file of the project, and a kernel's source is often only a string.
    let mut places: Vec<_> = finding.kernel_lines.iter().chain(&finding.host_lines).collect();
    let is_own = |place: &Place| {
        let path = root.join(&place.file);
        path.starts_with(root) && !place.file.contains("site-packages") && path.is_file()
    };
    places.sort_by_key(|place| !is_own(place));
    let mut places = places.into_iter().enumerate().map(|(id, place)| location(id, place, root));
    let suppressions = Vec::from_iter(merged.is_known.then(|| json!({"kind": "external"})));
    json!({
        "ruleId": rule_of(merged),
        "level": "error",
        "message": {"text": literal(&merged.to_string())},
        "locations": Vec::from_iter(places.next()),
        "relatedLocations": Vec::from_iter(places),
        "partialFingerprints": {"weftcl/v1": finding.fingerprint},
        "occurrenceCount": merged.count,
        "suppressions": suppressions,
        "properties": {"tests": merged.tests, "kernels": merged.kernels},
    })
}

fn location(id: usize, place: &Place, root: &Path) -> Value {
    let path = root.join(&place.file);
    let file = match path.strip_prefix(root) {
        Ok(inside) => json!({"uri": encoded(inside), "uriBaseId": "SRCROOT"}),
        Err(_) => json!({"uri": file_uri(&path)}),
    };
    let mut region = json!({"startLine": place.line.max(1)});
    if let Some(text) = &place.text {
        region["snippet"] = json!({"text": text});
    }
    json!({"id": id, "physicalLocation": {"artifactLocation": file, "region": region}})
}

fn encoded(path: &Path) -> String {
    utf8_percent_encode(&path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"), ESCAPED).to_string()
}

fn file_uri(path: &Path) -> String {
    format!("file:///{}", encoded(path).trim_start_matches('/'))
}

/// In a message, braces mark placeholders, and `[text](target)` is a link.
fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}").replace("](", "\\](")
}
