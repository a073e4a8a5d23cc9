//! The reader of LLVM's text: its limits, and how its time grows.

use std::time::{Duration, Instant};

use weftcl_frontend::{TranslationError, translate_llvm};

#[track_caller]
fn assert_refused(text: &str, reason: &str) {
    let start = Instant::now();
    let log =
        translate_llvm(text.as_bytes()).map(|_| ()).expect_err("the text should be refused").to_string();
    assert!(log.contains(reason), "{log}");
    assert!(start.elapsed() < Duration::from_secs(20));
}

#[test]
fn input_past_a_limit_is_refused() {
    let variable = |rest: &str| format!("@v = addrspace(1) global {rest}\n");
    let deep = 1_000_000;
    assert_eq!(translate_llvm(&vec![0; (512 << 20) + 1]), Err(TranslationError::TextTooLong));
    assert_refused(&variable(&"[1 x ".repeat(deep)), "variable v: types nest more than 64 deep");
    assert_refused(&variable(&format!("i64 {}", "add (i64 1, i64 ".repeat(deep))), "constants more than 256");
    assert_refused(&format!("%t = type {{ %t }}\n{}", variable("%t zeroinitializer")), "nest more than");
    assert_refused(&variable("[18446744073709551615 x i64] zeroinitializer"), "larger than the limit");
    assert_refused(&variable("<4097 x i8> zeroinitializer"), "4096 components");
    assert_refused(&variable("i8388608 0"), "512 bits");
    assert_refused(
        &variable("{ [1000000000 x i8], i8 } { [1000000000 x i8] undef, i8 1 }"),
        "initial values",
    );
    assert_refused(&format!("@{} = global i8 0\n", "n".repeat(300_000)), "65535 words");
}

#[test]
fn a_small_text_cannot_make_a_huge_module() {
    let spread = "%2 = call <4096 x i64> @llvm.bswap.v4096i64(<4096 x i64> %0)\n".repeat(100_000);
    let text = format!("define void @f(<4096 x i64> %0) {{\n{spread}ret void\n}}\n");
    let error = translate_llvm(text.as_bytes()).unwrap_err();
    assert_eq!(error, TranslationError::ProgramTooLarge.within("function f"));
}

#[test]
fn time_is_linear_in_the_text() {
    let text = |count: usize| {
        let blocks = (0..count).map(|at| {
            format!(
                "b{at}:\n%v{at} = phi i32 [ {at}, %b{} ]\nstore i32 %v{at}, ptr addrspace(1) @v{at}\nbr label %b{}\n",
                at.saturating_sub(1),
                at + 1
            )
        });
        let variables = (0..count)
            .map(|at| format!("@v{at} = addrspace(1) global ptr addrspace(1) @v{}\n", count - 1 - at));
        let [variables, blocks]: [String; 2] = [variables.collect(), blocks.collect()];
        format!("{variables}define void @f() {{\n{blocks}b{count}:\nret void\n}}\n")
    };
    let seconds = |count| {
        let text = text(count);
        let once = |_| {
            let start = Instant::now();
            translate_llvm(text.as_bytes()).unwrap();
            start.elapsed()
        };
        (0..3).map(once).min().unwrap().as_secs_f64()
    };
    // Quadratic time would give 100.
    let ratio = seconds(50_000) / seconds(5_000);
    assert!(ratio < 50.0, "{ratio}");
}
