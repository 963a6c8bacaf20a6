//! Runs the examples, tests and manual of each release, from git history, on today's crates.

use std::fs;
use std::path::Path;

use crate::shell::{CRATES, Outcome, cargo, command, read, root, run};

/// A commit that was released.
struct Release {
    commit: &'static str,
    /// The features that its tests and examples ask for, besides the default ones.
    features: &'static str,
    /// Its tests that name the file format of their day. Today's tests check the same of today's.
    outdated: &'static [&'static str],
}

/// It expects the format after its own to be refused as newer than the library.
const NEXT_FORMAT_IS_REFUSED: &str = "save::bad_files::other_kinds_of_file_are_named";

/// The commit of the latest release.
pub(crate) const LAST_RELEASE: &str = "5e696b3f60eb2f859766fad714423c6ed3116c31";

const RELEASES: [Release; 2] = [
    Release {
        commit: "b265c6353cd25cb71998f6e2e213de566d2a7ad7",
        features: "",
        outdated: &["save::snapshots::version_1_is_what_is_written", NEXT_FORMAT_IS_REFUSED],
    },
    Release { commit: LAST_RELEASE, features: "archive,text", outdated: &[NEXT_FORMAT_IS_REFUSED] },
];

const LUA: &str = "ecs-query/lua";

/// It compares compiler messages that quote the library's source, which may change.
const NOT_PUBLIC: &str = "compile_fail";

/// It waits for typed commands, so only its tests are run.
const INTERACTIVE: &str = "ecs-query-console";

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
archive = ["ecs-query/archive"]
text = ["ecs-query/text"]

[target.'cfg(unix)'.dependencies]
rustix = { version = "1", features = ["process"] }

[dependencies]
clap = { version = "4", default-features = false, features = ["std", "derive", "help", "usage", "error-context"] }
crc32fast = "1"
ecs-lua = { path = "../../../ecs-query/lua" }
encoding_rs = "0.8"
fastrand = "2"
json5 = "1.3"
plotters = { version = "0.3", default-features = false, features = ["svg_backend", "line_series"] }
postcard = { version = "1.1", default-features = false, features = ["alloc"] }
proptest = { version = "1", default-features = false, features = ["std"] }
rayon = "1"
rusqlite = { version = "0.44", default-features = false }
serde = { version = "1", features = ["derive"] }
serde_json = { version = "1", features = ["float_roundtrip"] }
tempfile = "3"
twox-hash = { version = "2", default-features = false, features = ["xxhash64"] }
"#;

/// Whether git has the releases. A shallow clone does not.
pub(crate) fn has_history() -> bool {
    let has = |commit| read(&mut command("git", &format!("cat-file -e {commit}"))).is_some();
    RELEASES.iter().all(|release| has(release.commit))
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

fn check_release(Release { commit, features, outdated }: Release) -> Outcome {
    let tree = root().join("target/compat").join(commit);
    unpack(commit, &tree)?;

    let mut manifest = MANIFEST.to_owned();
    for name in CRATES {
        // Without its own source, nothing can be built against the release by mistake.
        fs::remove_dir_all(tree.join(name).join("src"))?;
        manifest += &format!("{name} = {{ path = \"../../../{name}\" }}\n");
    }
    // The Lua module's tests look for their scripts beside the manifest.
    if tree.join(LUA).exists() {
        fs::create_dir(tree.join("tests"))?;
        for folder in ["conformance", "scripts"] {
            fs::rename(tree.join(LUA).join("tests").join(folder), tree.join("tests").join(folder))?;
        }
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
    let features = format!("--features={features}");
    in_tree(&format!("test {features} -- --exact --skip {}", outdated.join(" --skip ")))?;
    let mut runnable = examples.iter().filter(|(name, _)| name != INTERACTIVE);
    runnable.try_for_each(|(name, _)| in_tree(&format!("run {features} --example {name}")))
}

/// The name and path of each program in one folder of the release's crates.
fn programs(tree: &Path, folder: &str) -> Outcome<Vec<(String, String)>> {
    let mut found = Vec::new();
    for owner in
        CRATES.into_iter().chain([LUA]).filter(|owner| tree.join(owner).join(folder).exists())
    {
        for entry in tree.join(owner).join(folder).read_dir()? {
            let entry = entry?.file_name().to_string_lossy().into_owned();
            let (stem, file) = match entry.strip_suffix(".rs") {
                Some(stem) => (stem, entry.clone()),
                None => (&*entry, format!("{entry}/main.rs")),
            };
            let path = format!("{owner}/{folder}/{file}");
            if stem != NOT_PUBLIC && tree.join(&path).exists() {
                // A test of `ecs-query` may expect its own name in that of a type.
                let name = match (owner, folder) {
                    ("ecs-query", "tests") => stem.to_owned(),
                    _ => format!("{}-{stem}", owner.replace('/', "-")),
                };
                found.push((name, path));
            }
        }
    }
    if found.is_empty() {
        return Err(format!("the release has no {folder}").into());
    }
    found.sort();
    Ok(found)
}
