//! A little of every feature. `cargo xtask dist-check` builds this outside the checkout.

use ecs_lua::Host;
use ecs_lua::mlua::Lua;
use ecs_query::{
    Archive, Bundle, Definition, EntityNames, Registry, Relation, Scalar, Term, View, World,
};
use ecs_systems::{Query, Schedule};

type Outcome = Result<(), Box<dyn std::error::Error>>;

const NEAR: [u32; 9] = [4949, 4950, 4951, 5049, 5050, 5051, 5149, 5150, 5151];

struct ChildOf;

impl Relation for ChildOf {
    const DIES_WITH_TARGET: bool = true;
}

fn main() -> Outcome {
    let (mut world, mut registry) = (World::new(), Registry::new());
    registry.saved::<u64>("cell", 1).saved::<u32>("frames", 1).cloned::<u64>().cloned::<u32>();
    for cell in 0..10_000 {
        world.spawn_batch_in(cell, (0..100).map(|_| (u64::from(cell), 0u32)))?;
    }
    stream(&mut world, registry)?;

    let mut camera = View::<&mut u32>::new();
    camera.set_groups(NEAR);
    camera.on(&world).par_for_each(|frames| *frames += 1);
    world.update();
    let drawn = world.query::<(&u64, &u32)>().fold(0, |sum, (cell, &n)| sum + cell * u64::from(n));
    assert_eq!(drawn, 900 * 5050);

    roll_back()?;
    run_a_mod()?;
    run_a_system()?;
    println!("drew 900 of {} entities", world.len());
    Ok(())
}

fn stream(world: &mut World, registry: Registry) -> Outcome {
    let path = std::env::temp_dir().join(format!("ecs-consumer-{}.db", std::process::id()));
    let mut archive = Archive::open(&path, registry)?;
    archive.evict(world, NEAR)?;
    archive.flush()?;
    assert_eq!(archive.reload(world, NEAR)?, 900);
    drop(archive);
    Ok(std::fs::remove_file(path)?)
}

fn roll_back() -> Outcome {
    let (mut world, mut registry) = (World::new(), Registry::new());
    registry.cloned::<u32>();
    let [knight, sword] = [1u32, 2].map(|id| world.spawn((id,)));
    world.relate::<ChildOf>(sword, knight)?;
    let checkpoint = world.checkpoint(&registry)?;
    world.despawn(knight)?;
    assert_eq!(world.find(&2u32), None);

    let mut watcher = world.watch::<u32>();
    world.rollback(&checkpoint, &registry)?;
    assert_eq!(watcher.read(&world).added(), [knight, sword]);
    Ok(())
}

fn run_a_mod() -> Outcome {
    let (mut world, mut registry, mut names) = (World::new(), Registry::new(), EntityNames::new());
    let mana = registry.define("mana", Definition::record([("now", Scalar::U32)]))?;
    let file = serde_json::json!([{"name": "witch", "components": {"mana": {"now": 3}}}]);
    let level = registry.text(&names).read_level(file)?;
    world.spawn_level(level, &mut names)?;

    let lua = Lua::new();
    let mut host = Host::new(&lua)?;
    host.expose_dyn("mana", mana)?;
    let script = lua.load("for e in (...):select 'mana:update' do e.mana.now = e.mana.now * 2 end");
    host.lend(&mut world, &mut registry, |lent| script.call::<()>(lent))?;
    let witch = names.get("witch").ok_or("the level has no witch")?;
    assert_eq!(world.try_get_dyn(witch, mana)?.get("now"), Ok(&6u32));
    Ok(())
}

fn run_a_system() -> Outcome {
    #[derive(Bundle)]
    struct Orc(u32, u8);
    #[derive(Term)]
    struct Healing<'q>(&'q mut u32, &'q u8);

    let mut world = World::new();
    let orc = world.spawn(Orc(1, 2));
    let heal =
        |mut all: Query<Healing>| all.for_each(|Healing(health, rate)| *health += u32::from(*rate));
    Schedule::new("frame").add(heal).run(&mut world)?;
    assert_eq!(*world.try_get::<u32>(orc)?, 3);
    Ok(())
}
