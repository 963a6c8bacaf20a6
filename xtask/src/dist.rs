//! Builds and runs programs outside the checkout, as a user would get the library.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::Path;

use crate::lua;
use crate::shell::{CRATES, Outcome, cargo, command, root, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Each feature of `ecs-query` is built alone, and the game has them all. The Lua module's shared
/// library is built without the game, since that has a Lua of its own. It is the default, since Cargo
/// takes no features when it is asked for a dependency.
const MANIFEST: &str = r#"
[workspace]

[package]
name = "consumer"
edition = "2024"

[profile.dev]
debug = false
incremental = false

[features]
default = ["module"]
rayon = ["ecs-query/rayon"]
derive = ["ecs-query/derive"]
serde = ["ecs-query/serde"]
archive = ["ecs-query/archive"]
text = ["ecs-query/text"]
game = ["rayon", "archive", "text", "derive", "ecs-systems/serde", "ecs-systems/rayon", "ecs-lua/vendored", "dep:serde_json"]
module = ["dep:ecs-lua", "mlua-sys/module"]

[dependencies]
ecs-query = { SOURCE, default-features = false }
ecs-lua = { SOURCE, default-features = false, optional = true }
ecs-systems = { SOURCE, default-features = false, optional = true }
mlua-sys = { version = "0.14", optional = true }
serde_json = { version = "1", optional = true }
"#;

pub(crate) fn check() -> Outcome {
    let folder = std::env::temp_dir().join(format!("ecs-dist-check-{}", std::process::id()));
    fs::create_dir(&folder)?;
    let outcome = from_packages(&folder).and_then(|()| from_git(&folder));
    fs::remove_dir_all(&folder)?;
    outcome
}

fn from_packages(folder: &Path) -> Outcome {
    let published =
        || CRATES.into_iter().chain(["ecs-codec", "ecs-derive", "ecs-lua", "ecs-systems"]);
    let mut package = cargo("package --allow-dirty --no-verify --exclude-lockfile --target-dir");
    run(package.arg(folder).args(published().map(|name| format!("--package={name}"))))?;
    let mut manifest = MANIFEST.replace("SOURCE", &format!("version = {VERSION:?}"));
    manifest += "\n[patch.crates-io]\n";
    for name in published() {
        run(command("tar", &format!("-xzf package/{name}-{VERSION}.crate")).current_dir(folder))?;
        manifest += &format!("{name} = {{ path = \"../{name}-{VERSION}\" }}\n");
    }
    consume(&folder.join("packaged"), &manifest)
}

/// This sees the last commit, and not the files as they are.
fn from_git(folder: &Path) -> Outcome {
    let url = format!("file://{}", root().display());
    consume(&folder.join("cloned"), &MANIFEST.replace("SOURCE", &format!("git = {url:?}")))
}

fn consume(project: &Path, manifest: &str) -> Outcome {
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("src/lib.rs"), "pub use ecs_query::World;\n")?;
    fs::write(project.join("src/main.rs"), include_str!("../examples/consumer.rs"))?;
    fs::write(project.join("Cargo.toml"), manifest)?;
    let target = project.with_file_name("target");
    let in_project =
        |words: &str| run(cargo(words).env("CARGO_TARGET_DIR", &target).current_dir(project));

    for feature in ["", "rayon", "derive", "serde", "archive", "text"] {
        in_project(&format!("check --lib --no-default-features --features={feature}"))?;
    }
    in_project("run --no-default-features --features game")?;
    in_project(&format!("rustc -p ecs-lua --lib --crate-type cdylib -- {}", lua::LINKING))?;
    fs::rename(
        target.join(format!("debug/{DLL_PREFIX}ecs_lua{DLL_SUFFIX}")),
        project.join("ecs.so"),
    )?;
    match lua::interpreter() {
        Ok(lua) => lua::conform(lua, project),
        Err(reason) => {
            eprintln!("NOT CHECKED: loading that Lua module, since {reason}");
            Ok(())
        }
    }
}
