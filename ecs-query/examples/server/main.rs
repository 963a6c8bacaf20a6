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
use ecs_query::World;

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
    /// Do not check at all. In a long run, the brute force takes far longer than the game
    #[arg(long, conflicts_with = "check_every")]
    unchecked: bool,
    /// Save once in so many ticks
    #[arg(long, value_name = "TICKS", value_parser = value_parser!(u32).range(1..))]
    save_every: Option<u32>,
    /// Evict far chunks, instead of unloading them
    #[arg(long)]
    evict: bool,
    /// Print the times and the memory once in so many ticks, instead of once at the end
    #[arg(long, value_name = "TICKS", value_parser = value_parser!(u32).range(1..))]
    report_every: Option<u32>,
    /// Decides the entities and the orders
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// Returns the game as it ends.
fn run(options: &Options) -> Outcome<Game> {
    let (script, folder) =
        (Script::new(options.size, options.players, options.seed), tempfile::tempdir()?);
    let file = folder.path().join("server.db");
    let mut game = Game::new(script, &file, options.evict)?;
    let mut players: Vec<Player> = (0..script.players).map(Player::new).collect();
    for player in &mut players {
        player.hear(&game.world, script.around(player.number, 0, 1))?;
    }
    println!(
        "{} entities in {} cells",
        game.world.len() + game.world.unloaded_len(),
        script.cells()
    );

    let (mut confirmed, mut checks, mut reported) = (Mirror::new(script), 0, 0);
    let mut profiles: [Profile; 3] = Default::default();
    for tick in 1..=options.ticks {
        let ([phases, corrections, totals], began) = (&mut profiles, Instant::now());
        if tick.is_multiple_of(TICKS_PER_ROLLBACK) {
            let turn = (tick / TICKS_PER_ROLLBACK) as usize;
            game.correct(DELAYS[turn % DELAYS.len()], corrections)?;
        }
        let corrected = Instant::now();
        game.play(phases)?;
        phases.time("physics", || physics::step(&game.world));
        phases.time("replicas", || {
            let mut due = players.iter_mut().filter(|player| player.is_due(tick));
            due.try_for_each(|player| {
                player.hear(&game.world, script.around(player.number, tick, 1))
            })
        })?;
        totals.add("tick", corrected.elapsed());
        totals.add("tick, rollback and replay", began.elapsed());
        let is_due = |period: u32| tick.is_multiple_of(period) || tick == options.ticks;
        if options.save_every.is_some_and(is_due) {
            totals.time("save", || game.save())?;
        }

        if !options.unchecked && is_due(options.check_every) {
            (confirmed.tick + WINDOW..tick).for_each(|_| confirmed.play(&game.late));
            let mut predicted = confirmed.clone();
            (predicted.tick..tick).for_each(|_| predicted.play(&game.late));
            predicted.check(&game, &players)?;
            checks += 1;
        }
        if is_due(options.report_every.unwrap_or(options.ticks)) {
            println!("\nticks {} to {tick}", reported + 1);
            Profile::print(&mut std::mem::take(&mut profiles), tick - reported);
            print_sizes(&game.world, &players, file.metadata()?.len());
            reported = tick;
        }
    }
    game.flush()?;
    if checks > 0 {
        println!(
            "replicas, bodies, inventories, ids and transforms match brute force in {checks} checks"
        );
    }
    Ok(game)
}

fn print_sizes(world: &World, players: &[Player], file_bytes: u64) {
    println!("{} entities are in memory and {} in the archive", world.len(), world.unloaded_len());
    let memory = world.memory();
    let replicas = players.iter().map(|player| player.replica.memory().total()).sum();
    let [all, checkpoints, replicas, file] =
        [memory.total(), memory.checkpoints, replicas, file_bytes as usize]
            .map(|bytes| bytes as f64 / 1e6);
    println!("the world takes {all:.1} MB, of which {checkpoints:.1} are for checkpoints");
    println!("the replicas take {replicas:.1} MB, and the file {file:.1}");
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
    fn a_server_that_evicts_and_saves_matches_brute_force_as_its_creatures_grow_old() {
        let flags =
            "--size 40000 --players 1 --ticks 450 --evict --save-every 50 --report-every 200";
        let game = play(flags);
        assert!(game.world.unloaded_len() > 0);
        assert!(game.world.query::<&game::NetId>().iter().all(|id| id.0 >= 900));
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
