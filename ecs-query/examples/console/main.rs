//! Loads a level with a mod's types, and lists, shows, queries, edits and saves its entities.
//!
//! ```sh
//! cargo run --example console -- ecs-query/examples/console/level.json
//! ```

mod commands;
mod file;
mod game;
mod mods;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use file::Scene;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Edits a level through commands on standard input. Type `help` for those. Without any, it prints the
/// level's entities.
#[derive(Parser)]
struct Arguments {
    /// A level in JSON or JSON5, of at most 64 MB.
    file: PathBuf,
}

/// Runs each line of `input` but the empty ones, and says whether all went well.
fn converse(
    scene: &mut Scene,
    input: impl BufRead,
    prompt: &str,
    (out, errors): (&mut dyn Write, &mut dyn Write),
) -> Outcome<bool> {
    let (mut has_commands, mut is_fine) = (false, true);
    write!(errors, "{prompt}")?;
    for (line, number) in input.split(b'\n').zip(1..) {
        let bytes = line?;
        let (line, has_errors) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
        has_commands |= !line.trim().is_empty();
        let outcome = match line.trim() {
            _ if has_errors => Err("it is not UTF-8 text".into()),
            "" => Ok(()),
            "quit" => break,
            command => scene.run(command, out),
        };
        if let Err(error) = outcome {
            is_fine = false;
            writeln!(errors, "command {number}: {error}")?;
        }
        write!(errors, "{prompt}")?;
    }
    if !has_commands {
        scene.show(scene.eids(), out)?;
    }
    Ok(is_fine)
}

fn run(Arguments { file }: Arguments) -> Outcome<bool> {
    let mut scene = Scene::open(&file).map_err(|error| format!("{}: {error}", file.display()))?;
    let prompt = if io::stdin().is_terminal() { "> " } else { "" };
    if !prompt.is_empty() {
        eprintln!("{} entities. Type `help` for the commands.", scene.world.len());
    }
    converse(&mut scene, io::stdin().lock(), prompt, (&mut io::stdout(), &mut io::stderr()))
}

fn main() -> ExitCode {
    match run(Arguments::parse()).inspect_err(|error| eprintln!("{error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
