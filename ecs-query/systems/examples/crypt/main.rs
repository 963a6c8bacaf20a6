//! A turn-based game, written as systems: take all the gold before the ghouls take you.
//!
//! `cargo run --example crypt [FILE]`. Type moves and press Enter. `FILE` is where it saves, by default
//! `crypt.save`.

mod rules;
mod world;

use std::error::Error;
use std::io;
use std::path::PathBuf;

use ecs_query::{Checkpoint, Registry, World};
use ecs_systems::{Messages, Schedule};

use world::*;

const HELP: &str = "Take all the $. Walk into a g to strike it. Type any number of these, then Enter:\n\
    w a s d (move), . (wait), u (undo). Or type one word: save, load, new, rules, quit.";

struct Game {
    world: World,
    turn: Schedule,
    registry: Registry,
    /// The start of each turn so far.
    history: Vec<Checkpoint>,
    file: PathBuf,
}

impl Game {
    fn new(file: PathBuf) -> Game {
        Game {
            world: new_world(),
            turn: rules::turn(),
            registry: registry(),
            history: Vec::new(),
            file,
        }
    }

    /// Carries out one line, and returns what to tell the player.
    fn obey(&mut self, line: &str) -> Result<String, Box<dyn Error>> {
        match line {
            "save" => self.world.save_to_path(&self.file, &self.registry)?,
            "load" => self.begin(World::load_from_path(&self.file, &self.registry)?),
            "new" => self.begin(new_world()),
            "rules" => return Ok(self.turn.to_string()),
            _ => {
                let keys = || line.chars().filter(|key| !key.is_whitespace());
                if let Some(key) = keys().find(|&key| !"wasd.u".contains(key)) {
                    return Err(format!("{key:?} is no move.\n{HELP}").into());
                }
                keys().try_for_each(|key| self.press(key))?;
            }
        }
        Ok(self.picture())
    }

    fn begin(&mut self, world: World) {
        (self.world, self.history) = (world, Vec::new());
    }

    fn press(&mut self, key: char) -> Result<(), Box<dyn Error>> {
        if key == 'u' {
            if let Some(start) = self.history.pop() {
                self.world.rollback(&start, &self.registry)?;
            }
        } else if self.state() == State::Playing {
            self.history.push(self.world.checkpoint(&self.registry)?);
            let along = |back, forth| i32::from(key == forth) - i32::from(key == back);
            Messages::of(&mut self.world).write(Step(along('a', 'd'), along('w', 's')));
            self.turn.run(&mut self.world)?;
        }
        Ok(())
    }

    fn state(&self) -> State {
        *self.world.resource()
    }

    fn picture(&self) -> String {
        let floor = |tile| if tile == '#' { '#' } else { '.' };
        let mut rows = MAP.map(|row| row.chars().map(floor).collect::<Vec<_>>());
        let mut things = self.world.query::<(&Place, &Glyph, Option<&Health>)>();
        // Creatures are drawn last, over what lies on the floor.
        for (place, glyph, _) in things.sorted_by_key(|thing| thing.2.is_some()) {
            rows[place.1 as usize][place.0 as usize] = glyph.0;
        }
        let health =
            self.world.query::<&Health>().with::<Hero>().first().map_or(0, |health| health.0);
        let status = match self.state() {
            State::Playing => format!("Health: {health}"),
            State::Won => "You have all the gold. You win!".to_owned(),
            State::Lost => "The ghouls have you. Undo, load, or begin a new game.".to_owned(),
        };
        format!("{}\n{status}", rows.map(String::from_iter).join("\n"))
    }
}

fn main() -> io::Result<()> {
    let mut game = Game::new(std::env::args_os().nth(1).unwrap_or("crypt.save".into()).into());
    println!("{HELP}\n{}", game.picture());
    for line in io::stdin().lines() {
        match line?.trim().to_lowercase().as_str() {
            "quit" => break,
            line => println!("{}", game.obey(line).unwrap_or_else(|error| error.to_string())),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ecs_query::Purpose;

    use super::*;

    const WINNING: &str = "dddsssaddddddwdwddddssdsssaadwwwddddwwddd";

    fn checksum(game: &Game) -> u64 {
        game.world.checksum(&game.registry).unwrap().value()
    }

    #[test]
    fn the_game_can_be_won_and_lost_and_its_registry_is_complete() {
        let mut game = Game::new(PathBuf::new());
        assert!(game.obey(WINNING).unwrap().ends_with("You win!"));
        game.registry.check(&game.world, &[Purpose::Saves, Purpose::Checkpoints]).unwrap();
        game.obey("new").unwrap();
        game.obey(&format!("ddddss{}", ".".repeat(30))).unwrap();
        assert_eq!(game.state(), State::Lost);
    }

    #[test]
    fn an_undo_and_a_load_in_a_new_process_lead_to_the_same_ending() {
        let folder = tempfile::tempdir().unwrap();
        let [mut game, mut later] = [(); 2].map(|()| Game::new(folder.path().join("save")));
        let (opening, ending) = WINNING.split_at(17);
        game.obey(opening).unwrap();
        game.obey("save").unwrap();
        game.obey("wwaa..s uuuuuuu").unwrap();
        later.obey("load").unwrap();
        assert_eq!(game.obey(ending).unwrap(), later.obey(ending).unwrap());
        assert!(game.state() == State::Won && checksum(&game) == checksum(&later));
    }

    #[test]
    fn a_mistyped_line_and_a_missing_save_change_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let mut game = Game::new(folder.path().join("save"));
        let before = checksum(&game);
        assert!(game.obey("ddx").is_err() && game.obey("load").is_err());
        assert_eq!(checksum(&game), before);
    }
}
