//! A run as JUnit's XML: a failed case for each new finding, and a skipped one for each in the baseline.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::{Merged, Summary};

pub fn write(summary: &Summary) -> String {
    let (all, failures) = (summary.findings.len(), summary.new_findings().count());
    let counts = [("tests", all.max(1)), ("failures", failures), ("errors", 0), ("skipped", all - failures)];
    let counts = counts.map(|(name, count)| (name, count.to_string()));
    let attributes =
        || counts.iter().map(|(name, count)| (*name, count.as_str())).chain([("name", "weftcl")]);
    let cases = |xml: &mut Writer<Vec<u8>>| {
        // Several readers take a suite without a case for a failure.
        if all == 0 {
            let names = [("classname", "weftcl"), ("name", "no findings")];
            xml.create_element("testcase").with_attributes(names).write_empty()?;
        }
        summary.findings.iter().try_for_each(|merged| case(xml, merged))
    };
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    let written = xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None))).and_then(|()| {
        let suites = xml.create_element("testsuites").write_inner_content(|xml| {
            xml.create_element("testsuite").with_attributes(attributes()).write_inner_content(cases).map(drop)
        });
        suites.map(drop)
    });
    written.expect("a vector takes any bytes");
    String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n"
}

fn case(xml: &mut Writer<Vec<u8>>, merged: &Merged) -> io::Result<()> {
    let finding = &merged.example;
    let subject = finding.test.as_ref().or(finding.kernel.as_ref()).unwrap_or(&finding.rule);
    let mut attributes = vec![
        ("classname", format!("weftcl.{}", finding.check)),
        ("name", format!("{subject} ({})", finding.fingerprint)),
    ];
    if let Some(place) = finding.host_lines.last() {
        attributes.extend([("file", place.file.clone()), ("line", place.line.to_string())]);
    }
    let mut case = xml.create_element("testcase");
    for (name, value) in attributes {
        case = case.with_attribute((name, allowed(&value).as_str()));
    }
    let outcome = case.write_inner_content(|xml| {
        let outcome = xml.create_element(if merged.is_known { "skipped" } else { "failure" });
        let outcome = outcome.with_attribute(("message", allowed(&finding.headline()).as_str()));
        outcome.write_text_content(BytesText::new(&allowed(&merged.to_string()))).map(drop)
    });
    outcome.map(drop)
}

/// XML has no way to write these characters.
fn allowed(text: &str) -> String {
    text.replace(|it: char| it.is_control() && it != '\n' || matches!(it, '\u{fffe}' | '\u{ffff}'), " ")
}
