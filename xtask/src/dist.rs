//! Builds and runs a program outside the checkout, as a user would get the library.

use std::fs;
use std::path::Path;

use crate::shell::{CRATES, Outcome, cargo, command, root, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn check() -> Outcome {
    let folder = std::env::temp_dir().join(format!("ecs-dist-check-{}", std::process::id()));
    fs::create_dir(&folder)?;
    let outcome = from_packages(&folder).and_then(|()| from_git(&folder));
    fs::remove_dir_all(&folder)?;
    outcome
}

fn from_packages(folder: &Path) -> Outcome {
    let mut package = cargo("package --allow-dirty --no-verify --exclude-lockfile --target-dir");
    run(package.arg(folder).args(CRATES.map(|name| format!("--package={name}"))))?;
    let mut manifest = format!(
        "ecs-query = {{ version = \"{VERSION}\", features = [\"archive\", \"text\"] }}\n[patch.crates-io]\n"
    );
    for name in CRATES {
        run(command("tar", &format!("-xzf package/{name}-{VERSION}.crate")).current_dir(folder))?;
        manifest += &format!("{name} = {{ path = \"../{name}-{VERSION}\" }}\n");
    }
    run_consumer(folder, "packaged", &manifest)
}

/// This sees the last commit, and not the files as they are.
fn from_git(folder: &Path) -> Outcome {
    let url = format!("file://{}", root().display());
    run_consumer(
        folder,
        "cloned",
        &format!("ecs-query = {{ git = {url:?}, features = [\"archive\", \"text\"] }}\n"),
    )
}

fn run_consumer(folder: &Path, name: &str, dependencies: &str) -> Outcome {
    let project = folder.join(name);
    fs::create_dir_all(project.join("src"))?;
    fs::write(project.join("src/main.rs"), include_str!("../examples/consumer.rs"))?;
    let package = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n[workspace]\n");
    fs::write(project.join("Cargo.toml"), format!("{package}[dependencies]\n{dependencies}"))?;
    run(cargo("run --target-dir ../target").current_dir(project))
}
