//! A game server with rollback. Each tick streams far chunks, obeys orders, moves the creatures and
//! what they carry, and takes a checkpoint. Then it brings the physics and the players' replicas up
//! to date. Now and then orders come 1, 3 or 8 ticks late, so it goes back and plays those ticks
//! again.
//!
//! All of it is checked against a plain vector that plays each tick once its orders are final.

mod game;
mod mirror;
mod physics;
mod player;
mod profile;
mod script;

use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, value_parser};

use game::{Game, Outcome, WINDOW};
use mirror::Mirror;
use player::Player;
use profile::Profile;
use script::Script;

/// How late orders come, in turn, and once in how many ticks. That is prime to the players'
/// periods.
const DELAYS: [u32; 3] = [1, 3, WINDOW];
const TICKS_PER_ROLLBACK: u32 = 11;

/// A game server with rollback.
#[derive(Parser)]
struct Options {
    /// Entities, rounded down to fill a square of chunks
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(2_500..=10_000_000))]
    size: u32,
    /// Players, who each keep a replica of the nine cells around them
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=10_000))]
    players: u32,
    /// Ticks to play
    #[arg(long, default_value_t = 330, value_parser = value_parser!(u32).range(1..=100_000))]
    ticks: u32,
    /// Check against brute force once in so many ticks, and at the end. A check empties the caches
    #[arg(long, default_value_t = TICKS_PER_ROLLBACK, value_parser = value_parser!(u32).range(1..))]
    check_every: u32,
    /// Decides the entities and the orders
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// Returns the game as it ends.
fn run(options: &Options) -> Outcome<Game> {
    let (script, folder) =
        (Script::new(options.size, options.players, options.seed), tempfile::tempdir()?);
    let mut game = Game::new(script, &folder.path().join("server.db"))?;
    let mut players: Vec<Player> = (0..script.players).map(Player::new).collect();
    for player in &mut players {
        player.hear(&game.world, script.around(player.number, 0, 1))?;
    }
    let (loaded, unloaded, cells) = (game.world.len(), game.world.unloaded_len(), script.cells());
    println!("{loaded} entities in memory and {unloaded} in the archive, in {cells} cells");

    let (mut confirmed, mut checks) = (Mirror::new(script), 0);
    let [mut phases, mut corrections, mut totals] = [(); 3].map(|()| Profile::default());
    for tick in 1..=options.ticks {
        let began = Instant::now();
        if tick.is_multiple_of(TICKS_PER_ROLLBACK) {
            let turn = (tick / TICKS_PER_ROLLBACK) as usize;
            game.correct(DELAYS[turn % DELAYS.len()], &mut corrections)?;
        }
        let corrected = Instant::now();
        game.play(&mut phases)?;
        phases.time("physics", || physics::step(&game.world));
        phases.time("replicas", || {
            let mut due = players.iter_mut().filter(|player| player.is_due(tick));
            due.try_for_each(|player| {
                player.hear(&game.world, script.around(player.number, tick, 1))
            })
        })?;
        totals.add("tick", corrected.elapsed());
        totals.add("tick, rollback and replay", began.elapsed());

        if tick.is_multiple_of(options.check_every) || tick == options.ticks {
            (confirmed.tick + WINDOW..tick).for_each(|_| confirmed.play(&game.late));
            let mut predicted = confirmed.clone();
            (predicted.tick..tick).for_each(|_| predicted.play(&game.late));
            predicted.check(&game, &players)?;
            checks += 1;
        }
    }

    println!(
        "replicas, bodies, inventories, ids and transforms match brute force in {checks} checks"
    );
    Profile::print(&mut [phases, corrections, totals], options.ticks);
    let memory = game.world.memory();
    let [all, checkpoints] = [memory.total(), memory.checkpoints].map(|bytes| bytes as f64 / 1e6);
    println!("the world takes {all:.1} MB, of which {checkpoints:.1} are for checkpoints");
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

#[cfg(test)]
mod tests {
    use ecs_query::Link;

    use super::*;

    fn play(flags: &str) -> Game {
        run(&Options::parse_from(std::iter::once("server").chain(flags.split(' ')))).unwrap()
    }

    #[test]
    fn every_tick_matches_brute_force_through_rollbacks_and_streaming() {
        let game = play("--size 90000 --players 4 --ticks 100 --check-every 1 --seed 3");
        assert_eq!((game.tick(), game.late.len()), (100, 9));
        assert_ne!(game.script.far_chunks(0), game.script.far_chunks(99));
        assert!(game.world.unloaded_len() > 0);
        assert!(game.world.query::<&Link<game::Rides>>().count() > 0);
    }

    #[test]
    fn crowded_players_see_eids_handed_out_again() {
        assert_eq!(play("--size 2500 --players 12 --ticks 150 --check-every 1").late.len(), 13);
    }

    #[test]
    fn a_wrong_value_fails_the_check() {
        let game = play("--size 2500 --players 1 --ticks 1");
        let mut mirror = Mirror::new(game.script);
        mirror.play(&game.late);
        mirror.check(&game, &[]).unwrap();
        game.world.query::<&mut game::Position>().first().unwrap().0[0] += 0.5;
        assert!(
            mirror.check(&game, &[]).unwrap_err().to_string().starts_with("tick 1, transforms")
        );
    }
}
