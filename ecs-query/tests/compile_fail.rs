//! Programs that break the borrow and thread rules are refused, for the reason on file.

#[rustversion::attr(not(stable(1.95)), ignore = "the messages on file are those of Rust 1.95")]
#[test]
fn unsound_and_mistaken_programs_do_not_compile() {
    let cases = trybuild::TestCases::new();
    // With a passing case trybuild builds in full, and so reaches the constant assertions.
    cases.pass("tests/compile_fail/allowed/*.rs");
    cases.compile_fail("tests/compile_fail/*.rs");
}

/// A closure's type holds the full path of its file, and the compiler lays out a message by its length.
/// So such a message would match only in some folders. Give the case a named function instead.
#[test]
fn no_message_on_file_depends_on_the_folder_of_the_checkout() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compile_fail");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let messages: Vec<_> =
        paths.filter(|path| path.extension() == Some("stderr".as_ref())).collect();
    assert!(!messages.is_empty());
    for path in messages {
        assert!(!std::fs::read_to_string(&path).unwrap().contains("@$"), "{}", path.display());
    }
}
