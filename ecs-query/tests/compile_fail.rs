//! Programs that break the borrow and thread rules are refused, for the reason on file.

#[rustversion::attr(not(stable(1.95)), ignore = "the messages on file are those of Rust 1.95")]
#[test]
fn unsound_and_mistaken_programs_do_not_compile() {
    let cases = trybuild::TestCases::new();
    // With a passing case trybuild builds in full, and so reaches the constant assertions.
    cases.pass("tests/compile_fail/allowed/*.rs");
    cases.compile_fail("tests/compile_fail/*.rs");
}
