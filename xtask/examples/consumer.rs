//! One frame of an open world. `cargo xtask dist-check` builds this outside the checkout.

use ecs_query::{Archive, EntityNames, Registry, World};

#[derive(Default)]
struct Visible;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut world = World::new();
    for cell in 0..10_000 {
        world.spawn_batch_in(cell, (0..100).map(|_| (u64::from(cell), 0u32)))?;
    }
    let near = [4949, 4950, 4951, 5049, 5050, 5051, 5149, 5150, 5151];

    let (mut registry, mut file) = (Registry::new(), Vec::new());
    registry.saved::<u64>("cell", 1).saved::<u32>("frames", 1);
    world.unload_groups(near, &mut file, &registry)?;
    world.reload(&file[..], &registry)?;

    let (first, cell) =
        (world.members(near[0]).next().ok_or("it is empty")?, registry.type_named("cell")?);
    registry.text(&EntityNames::new()).component(&world, first, cell)?;

    let path = std::env::temp_dir().join(format!("ecs-consumer-{}.db", std::process::id()));
    let mut archive = Archive::open(&path, registry)?;
    archive.evict(&mut world, near)?;
    archive.reload(&mut world, near)?;
    drop(archive);
    std::fs::remove_file(path)?;

    world.tag_groups::<Visible>(near);
    world.query::<&mut u32>().with::<Visible>().par_for_each(|frames| *frames += 1);
    world.update();
    let drawn = world.query::<(&u64, &u32)>().fold(0, |sum, (cell, &n)| sum + cell * u64::from(n));
    assert_eq!(drawn, 900 * 5050);
    println!("drew 900 of {} entities", world.len());
    Ok(())
}
