//! Runs the examples, tests and manual of each release, from git history, on today's crates.

use std::fs;
use std::path::Path;

use crate::shell::{CRATES, Outcome, cargo, command, read, root, run};

/// A commit that was released.
struct Release {
    commit: &'static str,
    /// The features that its tests and examples ask for, besides the default ones.
    features: &'static str,
    /// The names of its tests and examples that are skipped, each under the entry of `CHANGELOG.md` that
    /// covers it.
    skipped: &'static str,
    /// Whether it runs for so long that optimising `ecs-query` and the examples pays.
    is_slow: bool,
}

/// The commit of the latest release.
pub(crate) const LAST_RELEASE: &str = "5e696b3f60eb2f859766fad714423c6ed3116c31";

const RELEASES: [Release; 2] = [
    Release {
        commit: "b265c6353cd25cb71998f6e2e213de566d2a7ad7",
        features: "",
        skipped: include_str!("../compat/b265c63.txt"),
        is_slow: false,
    },
    Release {
        commit: LAST_RELEASE,
        features: "archive,text",
        skipped: include_str!("../compat/5e696b3.txt"),
        is_slow: true,
    },
];

/// What shows that a file or an example of the manual uses cell files.
const REMOVED_CALLS: [&str; 4] = ["unload_groups", "reload_from_path", "world.reload(", ".rescue("];

/// Patterns for errors that went with those calls, and what lets the skipped tests compile.
const REMOVED_ERRORS: [(&str, &str); 5] = [
    ("SaveError::StillNeeded(_)", "SaveError::Empty"),
    ("SaveError::NotUnloaded(Eid::MIN)", "SaveError::Empty"),
    ("SaveError::Outdated(Eid::MIN)", "SaveError::Empty"),
    ("SaveError::Outdated(_)", "SaveError::Empty"),
    ("ArchiveError::InFiles", "ArchiveError::OtherArchive"),
];

const LUA: &str = "ecs-query/lua";

/// It compares compiler messages that quote the library's source, which may change.
const NOT_PUBLIC: &str = "compile_fail";

/// It waits for typed commands, so only its tests are run.
const INTERACTIVE: &str = "ecs-query-console";

/// A program that depends on the crates as a user's would, with all that their tests use.
/// As in the workspace, only what wins the time back is optimised.
const MANIFEST: &str = r#"
[workspace]

[package]
name = "released"
edition = "2024"

[lib]
path = "xtask/src/manual.rs"

[profile.dev]
opt-level = 1
codegen-units = 1
debug = false
incremental = false

[profile.dev.package]
ecs-lua.opt-level = 0
libsqlite3-sys.opt-level = 0
mlua.opt-level = 0
released.opt-level = 0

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

/// Lets the files below `folder` compile although they name removed calls, and has rustdoc pass over such
/// examples of the manual.
fn stub_removed_calls(folder: &Path) -> Outcome {
    let is_outdated = |text: &str| REMOVED_CALLS.iter().any(|call| text.contains(call));
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let extension = path.extension().unwrap_or_default();
        if path.is_dir() {
            stub_removed_calls(&path)?;
        } else if extension == "rs" {
            let text = fs::read_to_string(&path)?;
            let text = REMOVED_ERRORS.iter().fold(text, |text, (old, new)| text.replace(old, new));
            let stubs =
                if is_outdated(&text) { "use released::removed::CellFiles as _;\n" } else { "" };
            fs::write(&path, text + stubs)?;
        } else if extension == "md" {
            let ignore = |part: &str| match part.starts_with("rust\n") && is_outdated(part) {
                true => part.replacen("rust", "ignore", 1),
                false => part.to_owned(),
            };
            let parts: Vec<_> = fs::read_to_string(&path)?.split("```").map(ignore).collect();
            fs::write(&path, parts.join("```"))?;
        }
    }
    Ok(())
}

fn check_release(Release { commit, features, skipped, is_slow }: Release) -> Outcome {
    let tree = root().join("target/compat").join(commit);
    unpack(commit, &tree)?;

    let mut manifest = MANIFEST.to_owned();
    for name in CRATES {
        // Without its own source, nothing can be built against the release by mistake.
        fs::remove_dir_all(tree.join(name).join("src"))?;
        manifest += &format!("{name} = {{ path = \"../../../{name}\" }}\n");
    }
    stub_removed_calls(&tree)?;
    let library = tree.join("xtask/src/manual.rs");
    fs::write(&library, fs::read_to_string(&library)? + include_str!("../compat/removed.rs"))?;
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
            manifest += &format!("\n[[{kind}]]\nname = {name:?}\npath = {path:?}\n");
        }
    }
    fs::write(tree.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), tree.join("Cargo.lock"))?;

    let in_tree = |words: &str| {
        run(cargo(words).env("CARGO_TARGET_DIR", tree.with_file_name("build")).current_dir(&tree))
    };
    let optimise = |package: &str| {
        format!("--config=profile.dev.package.{package}.opt-level={}", u8::from(is_slow))
    };
    let for_tests = format!("--features={features} {}", optimise("ecs-query"));
    let for_examples = format!("{for_tests} {}", optimise("released"));
    let skipped: Vec<_> =
        skipped.lines().filter(|own| !own.is_empty() && !own.starts_with('#')).collect();
    let skips: String = skipped.iter().map(|name| format!(" --skip {name}")).collect();
    let kinds = [("tests", &for_tests), ("doc", &for_tests), ("examples", &for_examples)];
    // A failure of one kind does not hide those of the next.
    let outcomes = kinds.map(|(kind, settings)| {
        in_tree(&format!("test --{kind} {settings} --no-fail-fast -- --exact{skips}"))
    });
    outcomes.into_iter().collect::<Outcome>()?;
    let mut runnable =
        examples.iter().filter(|(name, _)| name != INTERACTIVE && !skipped.contains(&&**name));
    runnable.try_for_each(|(name, _)| in_tree(&format!("run {for_examples} --example {name}")))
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
