//! Machines make parts that wear out. The game is saved at tick 500, with removals pending, and
//! loaded. At tick 1,000 it equals the uninterrupted game byte for byte.

use ecs_query::{Added, Commands, Despawning, Eid, Registry, SaveError, World};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Machine {
    line: u32,
    period: u32,
    in_use: u32,
}

#[derive(Serialize, Deserialize)]
struct Part {
    maker: Eid,
    life: u32,
}

#[derive(Default)]
struct Inspected;

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    tick: u32,
    made: u32,
    scrapped: u32,
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    registry.saved::<Machine>("machine", 1).saved::<Part>("part", 1);
    registry.saved::<Ledger>("ledger", 1).tag::<Inspected>("inspected");
    registry
}

fn new_factory() -> World {
    let mut world = World::new();
    world.insert_resource(Ledger::default());
    world.track::<Part>();
    (0..200)
        .for_each(|n| _ = world.spawn((Machine { line: n % 8, period: 2 + n % 11, in_use: 0 },)));
    world
}

fn tick(world: &mut World) {
    let mut ledger: Ledger = world.remove_resource().expect("every factory has one");
    ledger.tick += 1;
    world.query::<&Part>().with::<Despawning>().for_each_with(|part, others| {
        others.get_mut::<Machine>(part.maker).expect("machines stay").in_use -= 1;
        ledger.scrapped += 1;
    });
    world.update();

    world.query::<()>().with::<Added<Part>>().in_groups([ledger.tick % 8]).add_tag::<Inspected>();
    world.clear_changes::<Part>();

    let mut commands = Commands::new();
    for (maker, machine) in &mut world.query::<(Eid, &mut Machine)>() {
        if ledger.tick.is_multiple_of(machine.period) && machine.in_use < 20 {
            (machine.in_use, ledger.made) = (machine.in_use + 1, ledger.made + 1);
            commands.spawn_in(machine.line, (Part { maker, life: 1 + ledger.made % 150 },));
        }
    }
    for (eid, part) in &mut world.query::<(Eid, &mut Part)>() {
        part.life -= 1;
        if part.life == 0 {
            commands.despawn_later(eid);
        }
    }
    commands.apply(world);
    world.insert_resource(ledger);
}

fn main() -> Result<(), SaveError> {
    let (registry, folder) = (registry(), tempfile::tempdir()?);
    let path = folder.path().join("factory.ecs");
    let mut steady = new_factory();
    (0..500).for_each(|_| tick(&mut steady));
    let pending = steady.query::<&Despawning>().count();
    assert!(pending > 0);
    steady.save_to_path(&path, &registry)?;

    let resumed = World::load_from_path(&path, &registry)?;
    let [mut first, mut second] = [Vec::new(), Vec::new()];
    for (mut world, bytes) in [(steady, &mut first), (resumed, &mut second)] {
        (0..500).for_each(|_| tick(&mut world));
        let ledger = world.resource::<Ledger>();
        assert_eq!(world.query::<&Part>().count() as u32, ledger.made - ledger.scrapped);
        world.save(bytes, &registry)?;
    }
    assert!(first == second);
    println!(
        "saved with {pending} removals pending; both games end in the same {} bytes",
        first.len()
    );
    Ok(())
}

#[test]
fn resumed_game_equals_the_uninterrupted_one() {
    main().unwrap();
}
