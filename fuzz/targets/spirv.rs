#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| _ = weftcl_fuzz::spirv(input));
