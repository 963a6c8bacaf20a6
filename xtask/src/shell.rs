//! Running other programs.

use std::error::Error;
use std::path::Path;
use std::process::Command;

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The crates that each release has had, in folders of these names. Some that nest in `ecs-query` are
/// published too.
pub(crate) const CRATES: [&str; 4] = ["ecs-core", "ecs-eid", "ecs-group", "ecs-query"];

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A command in the workspace, from words that the project wrote. Pass anything else with `arg`.
pub(crate) fn command(program: &str, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split_whitespace()).current_dir(root());
    command
}

pub(crate) fn cargo(words: &str) -> Command {
    command("cargo", words)
}

pub(crate) fn run(command: &mut Command) -> Outcome {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    eprintln!("> {line}");
    match command.status().map_err(|error| format!("cannot start `{line}`: {error}"))? {
        status if status.success() => Ok(()),
        status => Err(format!("`{line}` failed with {status}").into()),
    }
}

/// What a command prints, if it succeeds.
pub(crate) fn read(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
