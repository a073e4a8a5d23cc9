use std::path::Path;

use serde_json::Value;

use crate::journal::{Entry, Journal, JournalReader};
use crate::tally::{Tally, TallyFile};
use crate::*;

fn of_line(line: &str, kernel: &str) -> String {
    fingerprint("races", "race", &[code_of(line, kernel)])
}

fn entry(fingerprint: &str, test: &str, text: &str) -> Entry {
    let finding = Finding {
        check: "races".into(),
        rule: "race".into(),
        fingerprint: fingerprint.into(),
        test: Some(test.into()),
        message: format!("two accesses\n  | {text}"),
        kernel_lines: vec![Place { file: "a b#.cl".into(), line: 3, text: Some(text.into()) }],
        ..Finding::default()
    };
    Entry { count: 1, finding, ..Entry::default() }
}

#[test]
fn a_fingerprint_ignores_layout_comments_and_generated_names() {
    let line = of_line("kernel void scan(global int *data0) { data0[i + 16] = tmp_1; }", "scan");
    let same = "kernel void xq (global int* data_ab12cd) {/* a */data7[i+32]=tmp_22_4n1;} // b";
    assert_eq!(line, of_line(same, "xq"));
    assert_ne!(line, of_line("kernel void scan(global int *data0) { data0[i - 16] = tmp_1; }", "scan"));
    assert_ne!(line, of_line("kernel void scan(global int *data0) { data0[j + 16] = tmp_1; }", "scan"));
}

/// Users' baselines hold these.
#[test]
fn fingerprints_do_not_change_between_releases() {
    assert_eq!(of_line("tile[i] = values[63 - i];", "k"), "87eac91ffdac2bbe");
}

#[test]
fn repeats_do_not_grow_a_journal() {
    let folder = tempfile::tempdir().unwrap();
    let size =
        || folder.path().read_dir().unwrap().map(|it| it.unwrap().metadata().unwrap().len()).sum::<u64>();
    let mut journal = Journal::new(folder.path());
    let mut add = |key| journal.add(&[key], 1, || entry(key, "t", "x")).unwrap();
    ["a", "b"].into_iter().for_each(&mut add);
    let before = size();
    (0..1000).for_each(|_| add("a"));
    assert_eq!(size(), before);

    let mut reader = JournalReader::default();
    let counts = |entries: Vec<Entry>| Vec::from_iter(entries.iter().map(|entry| entry.count));
    assert_eq!(counts(reader.read(folder.path()).unwrap()), [1001, 1]);
    add("c");
    std::fs::write(folder.path().join("killed.jsonl"), "{\"count\":1").unwrap();
    assert_eq!(counts(reader.read(folder.path()).unwrap()), [1]);
}

#[test]
fn the_order_of_tests_changes_neither_report_nor_baseline() {
    let entries = vec![entry("a", "one", "x"), entry("b", "two", "y"), entry("a", "three", "x")];
    let reversed = entries.iter().rev().cloned().collect();
    let [one, other] = [entries, reversed].map(|entries| Summary::new(entries, Tally::default()));
    assert_eq!(
        (one.reports(false), BaselineFile::empty().text_with(&one)),
        (other.reports(false), BaselineFile::empty().text_with(&other))
    );
    assert!(
        one.reports(false).contains("in test one\n  also in test three\n  seen 2 times\n"),
        "{}",
        one.reports(false)
    );
    assert_eq!(one.verdict(), "2 findings");
}

#[test]
fn a_baseline_of_the_first_version_opens_and_a_damaged_one_does_not() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |text: &str| {
        std::fs::write(&file, text)
            .map(|()| BaselineFile::read(file.path()).map(|it| it.fingerprints()))
            .unwrap()
    };
    assert!(
        read("\u{feff}{\"version\": 1,\r\n\"findings\": [{\"fingerprint\": \"a\"}]}").unwrap().contains("a")
    );
    assert!(read("{\"version\": 2, \"findings\": []}").unwrap_err().contains("has version 2"));
    assert!(read("{\"version\": 1, \"find").unwrap_err().contains("cannot read the baseline"));
}

#[test]
fn failed_calls_are_summed_by_kind_over_processes() {
    let folder = tempfile::tempdir().unwrap();
    for message in ["first\nline", "second"] {
        let mut file = TallyFile::create(folder.path()).unwrap();
        file.count_failure("clFinish", -5, message);
        file.count_failure("clFinish", -36, message);
        file.count_failure("clFinish", -5, "later");
        file.count_launch();
    }
    let summary = Summary::new(Vec::new(), Tally::read(folder.path()).unwrap());
    assert!(
        summary
            .reports(false)
            .starts_with("weftcl: 4 calls of clFinish failed with -5: first line\nweftcl: 2 calls")
    );
    assert_eq!(summary.last_line(), "0 findings, 2 launches, 6 failed calls");
}

#[test]
fn a_programs_text_stays_text_in_each_format() {
    let text = "{0} p[i](x) </failure> ]]> & \"\u{1}\u{ffff}é";
    let summary = Summary::new(vec![entry("a", "<t>", text)], Tally::default());
    let write = |name: &str| ReportFormat::of(Path::new(name)).unwrap().write(&summary, Path::new("/root"));
    let parse = |name| serde_json::from_str::<Value>(&write(name)).unwrap();
    assert_eq!(parse("r.json")["findings"][0]["kernel_lines"][0]["text"], text);

    let result = &parse("r.SARIF")["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert!(result["message"]["text"].as_str().unwrap().contains("{{0}} p[i\\](x)"));
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["snippet"]["text"]),
        (&"a%20b%23.cl".into(), &text.into())
    );

    let xml = write("r.xml");
    assert!(
        xml.contains("name=\"&lt;t&gt; (a)\"") && xml.contains("&lt;/failure&gt; ]]&gt; &amp; &quot;  é"),
        "{xml}"
    );
}

#[test]
fn long_output_keeps_one_whole_report_of_a_rule_and_two_lines_of_each_other() {
    let entries = (10..30).map(|number| entry(&number.to_string(), &format!("t{number}"), "x\n  y"));
    let summary = Summary::new(entries.collect(), Tally::default());
    let text = summary.reports(false);
    assert!(
        text.contains("  y\n  in test t10\n") && text.contains("accesses\n  at a b#.cl:3, in test t29\n"),
        "{text}"
    );
    assert_eq!([text, summary.reports(true)].map(|it| it.lines().count()), [4 + 19 * 2 + 1, 20 * 4]);
}
