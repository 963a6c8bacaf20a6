//! Runs the examples, tests and manual of each release, from git history, on today's crates.

use std::fs;
use std::path::Path;

use crate::shell::{CRATES, Outcome, cargo, command, read, root, run};

/// The commit of the latest release.
pub(crate) const LAST_RELEASE: &str = "b265c6353cd25cb71998f6e2e213de566d2a7ad7";
const RELEASES: [&str; 1] = [LAST_RELEASE];

/// It compares compiler messages that quote the library's source, which may change.
const NOT_PUBLIC: &str = "compile_fail";

/// Released tests that name the file format of their day. Today's tests check the same of today's.
const OUTDATED: [&str; 2] = [
    // Format 2 is what is written.
    "save::snapshots::version_1_is_what_is_written",
    // It expects format 2 to be refused as newer than the library.
    "save::bad_files::other_kinds_of_file_are_named",
];

/// A program that depends on the crates as a user's would, with all that their tests use.
const MANIFEST: &str = r#"
[workspace]

[package]
name = "released"
edition = "2024"

[lib]
path = "xtask/src/manual.rs"

[profile.dev]
opt-level = 1
debug = "line-tables-only"

[features]
default = ["rayon", "serde"]
rayon = []
serde = ["ecs-query/serde"]

[dependencies]
clap = { version = "4", default-features = false, features = ["std", "derive", "help", "usage", "error-context"] }
crc32fast = "1"
fastrand = "2"
plotters = { version = "0.3", default-features = false, features = ["svg_backend", "line_series"] }
proptest = { version = "1", default-features = false, features = ["std"] }
rayon = "1"
serde = { version = "1", features = ["derive"] }
tempfile = "3"
"#;

/// Whether git has the releases. A shallow clone does not.
pub(crate) fn has_history() -> bool {
    RELEASES
        .iter()
        .all(|commit| read(&mut command("git", &format!("cat-file -e {commit}"))).is_some())
}

pub(crate) fn check() -> Outcome {
    RELEASES.into_iter().try_for_each(check_release)
}

/// Replaces the folder `tree` with the files of a release.
pub(crate) fn unpack(commit: &str, tree: &Path) -> Outcome {
    if !has_history() {
        return Err("git history lacks a release: try `git fetch --unshallow`".into());
    }
    if tree.exists() {
        fs::remove_dir_all(tree)?;
    }
    fs::create_dir_all(tree)?;
    run(command("git", &format!("archive {commit} --output")).arg(tree.join("release.tar")))?;
    run(command("tar", "-xf release.tar").current_dir(tree))
}

fn check_release(commit: &str) -> Outcome {
    let tree = root().join("target/compat").join(commit);
    unpack(commit, &tree)?;

    let mut manifest = MANIFEST.to_owned();
    for name in CRATES {
        // Without its own source, nothing can be built against the release by mistake.
        fs::remove_dir_all(tree.join(name).join("src"))?;
        manifest += &format!("{name} = {{ path = \"../../../{name}\" }}\n");
    }
    let examples = programs(&tree, "examples")?;
    for (kind, programs) in [("test", &programs(&tree, "tests")?), ("example", &examples)] {
        for (name, path) in programs {
            manifest += &format!("\n[[{kind}]]\nname = {name:?}\npath = {path:?}\ntest = true\n");
        }
    }
    fs::write(tree.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), tree.join("Cargo.lock"))?;

    let in_tree = |words: &str| {
        run(cargo(words).env("CARGO_TARGET_DIR", tree.with_file_name("build")).current_dir(&tree))
    };
    in_tree(&format!("test -- --exact --skip {}", OUTDATED.join(" --skip ")))?;
    examples.iter().try_for_each(|(name, _)| in_tree(&format!("run --example {name}")))
}

/// The name and path of each program in one folder of the release's crates.
fn programs(tree: &Path, folder: &str) -> Outcome<Vec<(String, String)>> {
    let mut found = Vec::new();
    for owner in CRATES.into_iter().filter(|owner| tree.join(owner).join(folder).exists()) {
        for entry in tree.join(owner).join(folder).read_dir()? {
            let entry = entry?.file_name().to_string_lossy().into_owned();
            let (stem, file) = match entry.strip_suffix(".rs") {
                Some(stem) => (stem, entry.clone()),
                None => (&*entry, format!("{entry}/main.rs")),
            };
            let path = format!("{owner}/{folder}/{file}");
            if stem != NOT_PUBLIC && tree.join(&path).exists() {
                found.push((format!("{owner}-{stem}"), path));
            }
        }
    }
    if found.is_empty() {
        return Err(format!("the release has no {folder}").into());
    }
    found.sort();
    Ok(found)
}
