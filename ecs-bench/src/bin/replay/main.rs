//! Replays conformance traces through the public API. `traces/README.md` gives their format.

#[macro_use]
mod names;
mod select;
mod syntax;
mod world;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

/// Replays traces. Exits with 1 if one has a wrong answer or a malformed line, or cannot be read.
#[derive(Parser)]
#[command(name = "cargo xtask replay")]
struct Options {
    /// Trace files, each for a fresh world
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

/// Runs one line, and says whether it was a check.
fn run_line(world: &mut world::Traced, line: &str) -> Result<bool, String> {
    let (command, expected) = match line.split_once("=>") {
        Some((command, answer)) => (command, Some(answer.split_whitespace().collect::<Vec<_>>())),
        None => (line, None),
    };
    let words: Vec<&str> = command.split_whitespace().collect();
    let malformed = |problem: &str| format!("malformed line: {problem}");
    match (world.run(&words).map_err(|problem| malformed(&problem))?, expected) {
        (None, None) => Ok(false),
        (Some(actual), Some(expected)) if actual == expected.join(" ") => Ok(true),
        (Some(actual), Some(expected)) => {
            Err(format!("wrong answer\n  expected: {}\n  actual:   {actual}", expected.join(" ")))
        }
        (Some(_), None) => Err(malformed("a check needs `=> ANSWER`")),
        (None, Some(_)) => Err(malformed("an operation has no answer")),
    }
}

/// The number of checks that passed, or the first fault.
fn replay(path: &Path) -> Result<usize, String> {
    let name = path.display();
    let bytes = std::fs::read(path).map_err(|error| format!("{name}: {error}"))?;
    if bytes.contains(&0) {
        return Err(format!("{name}: this is not UTF-8 text; save the trace as UTF-8"));
    }
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
    let (mut world, mut checks) = (world::Traced::default(), 0);
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        if !line.is_empty() && !line.starts_with('#') {
            let place =
                |fault| format!("{name}:{number}: {fault}\n  line:     {}", line.escape_debug());
            checks += usize::from(run_line(&mut world, line).map_err(place)?);
        }
    }
    Ok(checks)
}

fn main() -> ExitCode {
    let mut code = ExitCode::SUCCESS;
    for path in Options::parse().files {
        match replay(&path) {
            Ok(checks) => println!("{}: ok, {checks} checks", path.display()),
            Err(fault) => {
                eprintln!("{fault}");
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
