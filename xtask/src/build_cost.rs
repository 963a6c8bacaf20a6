//! What a program with 50 queries costs to build: on this checkout, on the last release and on hecs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::compat;
use crate::many_queries::{Library, program};
use crate::shell::{Outcome, cargo, read, root, run};

/// The version that ecs-bench measures.
const HECS: &str = r#"hecs = "=0.11.2""#;
/// The fastest of this many counts.
const REBUILDS: usize = 3;

/// The program for one library, as a Cargo project of its own.
struct Project {
    name: &'static str,
    folder: PathBuf,
    source: String,
    best_seconds: f64,
}

impl Project {
    /// Writes the project, and builds it with its dependencies.
    fn new(base: &Path, name: &'static str, library: Library, dependency: &str) -> Outcome<Self> {
        let folder = base.join(name);
        fs::create_dir_all(folder.join("src"))?;
        let manifest = format!(
            "[workspace]\n[package]\nname = \"queries\"\nedition = \"2024\"\n\
             [profile.release]\nstrip = true\n[dependencies]\n{dependency}\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
        let project = Project { name, folder, source: program(library), best_seconds: f64::MAX };
        project.build()?;
        Ok(project)
    }

    /// Gives the seconds that it took. Writing the source again makes Cargo compile it again.
    fn build(&self) -> Outcome<f64> {
        fs::write(self.folder.join("src/main.rs"), &self.source)?;
        let start = Instant::now();
        run(cargo("build --quiet --release --target-dir target").current_dir(&self.folder))?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// Where Cargo puts the stripped program.
    fn executable(&self) -> PathBuf {
        self.folder.join(format!("target/release/queries{}", std::env::consts::EXE_SUFFIX))
    }
}

/// The line of a manifest that depends on the library in this source tree.
fn ours_in(tree: &Path) -> String {
    format!("ecs-query = {{ path = {:?} }}", tree.join("ecs-query"))
}

/// Builds the three programs, checks that they agree, and prints a table.
pub(crate) fn measure() -> Outcome {
    let base = root().join("target/build-cost");
    let release = base.join("release-source");
    compat::unpack(compat::LAST_RELEASE, &release)?;
    let mut projects = [
        Project::new(&base, "checkout", Library::Ours, &ours_in(root()))?,
        Project::new(&base, "release", Library::Ours, &ours_in(&release))?,
        Project::new(&base, "hecs", Library::Hecs, HECS)?,
    ];
    let sums = projects.each_ref().map(|project| read(&mut Command::new(project.executable())));
    if sums.iter().any(|sum| sum.is_none() || *sum != sums[0]) {
        return Err(format!("the programs do not agree: {sums:?}").into());
    }
    // They take turns, so that a slow spell of the machine falls on all of them.
    for _ in 0..REBUILDS {
        for project in &mut projects {
            project.best_seconds = project.best_seconds.min(project.build()?);
        }
    }

    let mut costs = Vec::new();
    for project in &projects {
        costs.push((project.best_seconds, fs::metadata(project.executable())?.len() as f64));
    }
    println!(
        "| Library | Rebuild | Over release | Over hecs | Stripped | Over release | Over hecs |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let (release, hecs) = (costs[1], costs[2]);
    for (project, (seconds, bytes)) in projects.iter().zip(costs) {
        let time = format!("{seconds:.2} s | {:.2} | {:.2}", seconds / release.0, seconds / hecs.0);
        let size =
            format!("{:.0} KB | {:.2} | {:.2}", bytes / 1e3, bytes / release.1, bytes / hecs.1);
        println!("| {} | {time} | {size} |", project.name);
    }
    Ok(())
}
