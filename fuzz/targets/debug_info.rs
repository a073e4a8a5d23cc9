#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    weftcl_fuzz::debug_info(input);
});
