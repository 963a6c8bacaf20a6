//! A camera crosses a large world. Each frame moves the creatures near it and draws all in view,
//! while far chunks stream to an archive and back and cells are cleared and refilled.
//!
//! Every draw list is checked against a scan of a plain vector that holds the same entities.

mod game;
mod map;
mod mirror;
mod picture;
mod script;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, value_parser};
use ecs_query::World;

use game::{Game, Progress};
use map::{Map, PER_CELL};
use mirror::Mirror;
use script::{Frame, Script};

const FRAMES_PER_SAVE: u64 = 50;

/// A camera crosses a large world.
#[derive(Parser)]
struct Options {
    /// Entities in a new world, rounded down to fill a square of cells [default: 1000000]
    #[arg(long, value_parser = value_parser!(u32).range(100..=16_000_000))]
    size: Option<u32>,
    /// Frames to play. In a new world, the camera takes as many to go out and come back
    #[arg(long, default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
    frames: u32,
    /// Decides where the entities of a new world are [default: 1]
    #[arg(long)]
    seed: Option<u64>,
    /// Keep the game in this file and save it every 50 frames. If the file has one, go on with that
    #[arg(long, value_name = "FILE")]
    archive: Option<PathBuf>,
    /// Draw the last frame's map into this SVG file
    #[arg(long, value_name = "FILE.svg", value_parser = svg_path)]
    picture: Option<PathBuf>,
}

fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    text.ends_with(".svg").then(|| text.into()).ok_or("the picture is an SVG, so end it in .svg")
}

fn timed<T>(times: &mut Vec<Duration>, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    times.push(began.elapsed());
    result
}

fn megabytes(game: &Game) -> f64 {
    game.world.memory().total() as f64 / 1e6
}

fn open(options: &Options, path: &Path) -> Result<Game, Box<dyn Error>> {
    let (map, seed) = (Map::holding(options.size.unwrap_or(1_000_000)), options.seed.unwrap_or(1));
    let game = Game::open(path, Script { map, seed, lap: options.frames })?;
    let Progress { script, frames } = game.progress();
    if options.size.is_some() && script.map != map || options.seed.is_some() && script.seed != seed
    {
        let (path, size, seed) = (path.display(), script.map.cells().end * PER_CELL, script.seed);
        return Err(format!("{path} has a game with --size {size} --seed {seed}").into());
    }
    if frames > 0 {
        println!("resuming {} after frame {frames}", path.display());
    }
    let (entities, cells) = (game.world.len() + game.world.unloaded_len(), game.map.cells().len());
    println!("{entities} entities in {cells} cells, {:.1} MB", megabytes(&game));
    Ok(game)
}

/// Returns the world as it ends, and how many chunks came back.
fn run(options: &Options) -> Result<(World, usize), Box<dyn Error>> {
    let folder = options.archive.is_none().then(tempfile::tempdir).transpose()?;
    let temporary = folder.as_ref().map(|folder| folder.path().join("game.db"));
    let mut game = open(options, &options.archive.clone().or(temporary).unwrap_or_default())?;
    let (Progress { script, frames: first }, mut mirror) =
        (game.progress(), Mirror::replay(game.progress()));

    let [mut streaming, mut moving, mut refilling, mut drawing, mut saving] = Default::default();
    let (mut list, mut drawn, end) = (Vec::new(), 0, first + u64::from(options.frames));
    for number in first..end {
        let frame = script.frame(number);
        mirror.play(&frame);
        let (Frame { camera, visible, active, refill: (cell, bodies) }, is_last) =
            (frame, number + 1 == end);
        timed(&mut streaming, || game.stream(camera))?;
        timed(&mut moving, || game.advance(&active));
        timed(&mut refilling, || game.refill(cell, bodies));
        timed(&mut drawing, || game.draw(&visible, &mut list));
        if !mirror.agrees(&visible, &list) {
            return Err(format!("frame {number}: the draw list differs from the scan").into());
        }
        drawn += list.len();
        if options.archive.is_some() && (is_last || (number + 1) % FRAMES_PER_SAVE == 0) {
            timed(&mut saving, || game.save())?;
        }
        if let Some(path) = options.picture.as_ref().filter(|_| is_last) {
            picture::draw(path, &game, &visible, &active)?;
        }
    }
    game.archive.flush()?;

    println!(
        "{} frames match the scan, with {} entities drawn in each on average",
        options.frames,
        drawn / options.frames as usize
    );
    println!("{:22}{:>12}{:>12}", "", "median", "worst");
    let phases = [
        ("select and draw", drawing),
        ("move and update", moving),
        ("refill", refilling),
        ("stream", streaming),
        ("save", saving),
    ];
    for (name, mut times) in phases.into_iter().filter(|phase| !phase.1.is_empty()) {
        times.sort();
        println!("{name:22}{:>12.1?}{:>12.1?}", times[times.len() / 2], times[times.len() - 1]);
    }
    println!("{} chunks went to disk and {} came back", game.unloads, game.reloads);
    println!(
        "{} entities in memory and {} on disk, {:.1} MB",
        game.world.len(),
        game.world.unloaded_len(),
        megabytes(&game)
    );
    Ok((game.world, game.reloads))
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn play(flags: &str, file: &Path) -> Result<(World, usize), Box<dyn Error>> {
        let words = flags.split(' ').map(|word| if word == "FILE" { file } else { word.as_ref() });
        run(&Options::parse_from(std::iter::once(Path::new("open_world")).chain(words)))
    }

    #[test]
    fn draw_lists_match_a_scan_while_chunks_come_and_go() {
        let folder = tempfile::tempdir().unwrap();
        let picture = folder.path().join("map.svg");
        let (world, reloads) =
            play("--size 250000 --frames 80 --seed 7 --picture FILE", &picture).unwrap();
        assert!(reloads > 0 && world.unloaded_len() > 0);
        assert!(std::fs::read_to_string(&picture).unwrap().contains("<rect"));
        play("--size 100 --frames 3 --seed 0", &picture).unwrap();
    }

    #[test]
    fn a_game_goes_on_from_its_archive() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("game.db");
        play("--size 640000 --frames 70 --archive FILE", &file).unwrap();
        let (world, reloads) = play("--frames 40 --archive FILE", &file).unwrap();
        assert!(reloads > 0 && world.resource::<Progress>().frames == 110);
        let refusal = play("--seed 2 --archive FILE", &file).unwrap_err();
        assert!(refusal.to_string().ends_with("--size 640000 --seed 1"), "{refusal}");
    }
}
