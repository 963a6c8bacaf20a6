//! Each entity is in one of 256 chunk groups and one of 100 model groups. A frame builds one draw
//! list for each model from the entities of the visible chunks.

use ecs_query::{Error, World};
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Transform([f32; 3]);

#[derive(Default)]
struct Visible;

const CHUNKS: u32 = 256;
const MODELS: u32 = 100;

/// Chunks take the first group ids, and models the next.
fn model_group(model: u32) -> u32 {
    CHUNKS + model
}

fn build_draw_lists(world: &mut World, chunks: &[u32], lists: &mut [Vec<Transform>]) {
    world.tag_groups::<Visible>(chunks);
    for (model, list) in (0..).zip(lists) {
        list.clear();
        let mut instances =
            world.query::<&Transform>().with::<Visible>().in_groups([model_group(model)]);
        instances.for_each_run(|transforms| list.extend_from_slice(transforms));
    }
}

fn main() -> Result<(), Error> {
    let (mut world, mut rng, mut plain) = (World::new(), Rng::with_seed(1), Vec::new());
    for chunk in 0..CHUNKS {
        for _ in 0..400 {
            let (model, transform) = (rng.u32(..MODELS), Transform([(); 3].map(|()| rng.f32())));
            let eid = world.spawn_in(chunk, (transform,));
            world.add_to_group(eid, model_group(model))?;
            plain.push((chunk, model, transform));
        }
    }

    let (mut lists, mut drawn) = (vec![Vec::new(); MODELS as usize], 0);
    for frame in 0..40 {
        let visible = [0, 1, 2, 16, 17, 18, 32, 33, 34].map(|near| (frame * 5 + near) % CHUNKS);
        if frame % 10 == 9 {
            world.despawn_groups([visible[4]]);
            plain.retain(|entity| entity.0 != visible[4]);
        }
        world.update();
        build_draw_lists(&mut world, &visible, &mut lists);

        let mut expected = vec![Vec::new(); MODELS as usize];
        for &(_, model, transform) in plain.iter().filter(|entity| visible.contains(&entity.0)) {
            expected[model as usize].push(transform);
        }
        assert_eq!(lists, expected);
        drawn += lists.iter().map(Vec::len).sum::<usize>();
    }
    println!("the draw lists match, with {drawn} instances in 40 frames");
    Ok(())
}

#[test]
fn agrees_with_brute_force() {
    main().unwrap();
}
