//! A camera crosses a large world. Each frame moves the entities near it and draws those in view,
//! while far chunks stream to disk and back and cells are cleared and refilled.
//!
//! Every draw list is checked against a scan of a plain vector that holds the same entities.

mod game;
mod map;
mod mirror;
mod picture;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, value_parser};

use game::Game;
use map::Map;
use mirror::Mirror;

/// A camera crosses a large world.
#[derive(Parser)]
struct Options {
    /// Entities in the world, rounded down to fill a square of cells
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(100..=16_000_000))]
    size: u32,
    /// Frames in which the camera goes out and comes back
    #[arg(long, default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
    frames: u32,
    /// Decides where the entities are
    #[arg(long, default_value_t = 1)]
    seed: u64,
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

fn run(options: &Options) -> Result<Game, Box<dyn Error>> {
    let (map, folder) = (Map::holding(options.size), tempfile::tempdir()?);
    let (mut game, mut mirror) = (Game::new(map, options.seed, folder.path()), Mirror::default());
    for cell in map.cells() {
        mirror.refill(cell, game.refill(cell)?);
    }
    let megabytes = |game: &Game| game.world.memory().total() as f64 / 1e6;
    println!(
        "{} entities in {} cells, {:.1} MB",
        game.world.len(),
        map.cells().len(),
        megabytes(&game)
    );

    let [mut streaming, mut moving, mut refilling, mut drawing] = Default::default();
    let (mut list, mut drawn) = (Vec::new(), 0);
    for frame in 0..options.frames {
        let camera = map.camera(f64::from(frame) / f64::from(options.frames));
        let (visible, active) = (map.around(camera, 1), map.around(camera, 4));
        timed(&mut streaming, || game.stream(camera))?;
        timed(&mut moving, || game.advance(&active));
        mirror.advance(map, &active);
        let cell = active[frame as usize * 7 % active.len()];
        mirror.refill(cell, timed(&mut refilling, || game.refill(cell))?);
        timed(&mut drawing, || game.draw(&visible, &mut list));
        if list != mirror.draw(&visible) {
            return Err(format!("frame {frame}: the draw list differs from the scan").into());
        }
        drawn += list.len();
        if let Some(path) = options.picture.as_ref().filter(|_| frame + 1 == options.frames) {
            picture::draw(path, &game, &visible, &active)?;
        }
    }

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
        ("stream (disk)", streaming),
    ];
    for (name, mut times) in phases {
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
    Ok(game)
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

#[test]
fn draw_lists_match_a_scan_while_chunks_come_and_go() {
    let folder = tempfile::tempdir().unwrap();
    let picture = folder.path().join("map.svg");
    let game = run(&Options { size: 250_000, frames: 80, seed: 7, picture: Some(picture.clone()) })
        .unwrap();
    assert!(game.reloads > 0 && game.world.unloaded_len() > 0);
    assert!(std::fs::read_to_string(picture).unwrap().contains("<rect"));
    run(&Options { size: 100, frames: 3, seed: 0, picture: None }).unwrap();
}
