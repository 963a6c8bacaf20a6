//! A Lua mod defines a type, spawns into cells and steers. Rust moves the entities, and saves them.
//!
//! `cargo run -p ecs-lua --example modding`

use std::error::Error;

use ecs_lua::mlua::{FromLuaMulti, Lua, LuaOptions, ObjectLike, StdLib, Table};
use ecs_lua::{Fields, Host};
use ecs_query::{Registry, World};
use serde::{Deserialize, Serialize};

const CELLS: u32 = 1000;
const CELL_SIZE: f32 = 32.0;
const CAMERA: [u32; 3] = [41, 42, 43];

#[derive(Default, Serialize, Deserialize)]
struct Position([f32; 2]);

#[derive(Default, Serialize, Deserialize)]
struct Velocity([f32; 2]);

#[derive(Default)]
struct Visible;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

struct Game {
    world: World,
    registry: Registry,
    host: Host,
    herd: Table,
}

impl Game {
    /// A game without entities, in which the mod has declared its types.
    fn start() -> Outcome<Game> {
        let mut registry = Registry::new();
        registry.saved::<Position>("position", 1).saved::<Velocity>("velocity", 1);
        registry.tag::<Visible>("visible");

        let lua = Lua::new_with(StdLib::STRING | StdLib::TABLE | StdLib::MATH, LuaOptions::new())?;
        let mut host = Host::new(&lua)?;
        let position =
            Fields::<Position>::new().with("x", |p| &mut p.0[0]).with("y", |p| &mut p.0[1]);
        let velocity =
            Fields::<Velocity>::new().with("x", |v| &mut v.0[0]).with("y", |v| &mut v.0[1]);
        host.expose_struct("position", position)?;
        host.expose_struct("velocity", velocity)?;
        host.expose_tag::<Visible>("visible")?;

        let herd = lua.load(include_str!("herd.lua")).set_name("@herd.lua").eval()?;
        let mut game = Game { world: World::new(), registry, host, herd };
        game.call::<()>("declare")?;
        Ok(game)
    }

    /// Lends the world to one of the mod's functions.
    fn call<R: FromLuaMulti>(&mut self, name: &str) -> Outcome<R> {
        let Game { world, registry, host, herd } = self;
        Ok(host
            .lend(world, registry, |world| herd.call_function(name, (world, CELLS, CELL_SIZE)))?)
    }

    /// Plays some frames, and returns how many sheep have arrived.
    fn play(&mut self, frames: u32) -> Outcome<u32> {
        let mut arrived = 0;
        for _ in 0..frames {
            self.world.tag_groups::<Visible>(CAMERA);
            arrived = self.call("steer")?;
            self.world.query::<(&mut Position, &Velocity)>().with::<Visible>().for_each(
                |(p, v)| {
                    p.0 = [p.0[0] + v.0[0], p.0[1] + v.0[1]];
                },
            );
            self.world.update();
        }
        Ok(arrived)
    }
}

/// Returns how many had arrived at the save, and at the end.
fn play_save_and_resume() -> Outcome<[u32; 2]> {
    let mut game = Game::start()?;
    game.call::<()>("populate")?;
    let early = game.play(14)?;

    let speeds = game.registry.pattern("sheep:in")?;
    let (speed, mut fastest) = (speeds.field::<f32>("sheep.speed")?, 0f32);
    game.world.query_dyn(&speeds).for_each(|row| fastest = fastest.max(row[speed]));
    println!("the mod spawned {} sheep, the fastest at {fastest} a frame", game.world.len());

    let mut file = Vec::new();
    game.world.save(&mut file, &game.registry)?;
    println!("{early} near the camera had arrived at the save, which has {} bytes", file.len());

    let mut resumed = Game::start()?;
    resumed.world = World::load(&file[..], &resumed.registry)?;
    let late = resumed.play(20)?;
    println!("{late} had arrived 20 frames after it was loaded");
    Ok([early, late])
}

fn main() -> Outcome {
    play_save_and_resume().map(drop)
}

#[test]
fn sheep_near_the_camera_arrive_after_a_save() {
    let [early, late] = play_save_and_resume().unwrap();
    assert!((1..30).contains(&early), "{early}");
    assert_eq!(late, 30);
}
