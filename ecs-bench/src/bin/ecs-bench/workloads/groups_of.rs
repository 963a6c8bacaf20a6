//! The calls that must find an entity's groups. The members of each cell are scattered over all
//! eids, and one more group has everybody.

use ecs_bench::{Sample, Sampler, Workload, chain, time};
use ecs_query::{Eid, Registry, World};

use super::{K, M, Start, sized};
use crate::plan::{PER_CELL, Rng};

pub(super) fn workload() -> Workload {
    let ways: &[(_, Start)] = &[("ecs", start)];
    sized("groups_of", &[100 * K, M], ways, model)
}

/// The calls that are timed apart, in a world that has no reverse index yet.
const FIRST_CALLS: usize = 200;
const CALLS: usize = 10 * K;
const EVERYBODY: u32 = u32::MAX;

fn eid(place: usize) -> Eid {
    Eid::new(place as u64 + 1).unwrap()
}

fn cells(size: usize) -> Vec<u32> {
    let mut rng = Rng::new("cells", 0);
    (0..size).map(|_| rng.below(size / PER_CELL) as u32).collect()
}

/// Random places, for the first calls, `groups_of`, `clone_entity` and adoption.
fn places(size: usize, mut rng: Rng) -> [Vec<usize>; 4] {
    [FIRST_CALLS, CALLS, CALLS, CALLS].map(|count| (0..count).map(|_| rng.below(size)).collect())
}

fn digest(sum: u64, groups: &[u32]) -> u64 {
    groups.iter().fold(chain(sum, 1), |sum, &group| chain(sum, group.into()))
}

fn model(size: usize) -> Sampler<'static> {
    let cells = cells(size);
    Box::new(move |round| {
        let [first, asked, cloned, adopted] = places(size, Rng::new("places", round.number));
        let members = [first, asked, cloned].concat();
        let sum = members.iter().fold(0, |sum, &place| digest(sum, &[cells[place], EVERYBODY]));
        Sample::of("", 0.0, adopted.iter().fold(sum, |sum, _| digest(sum, &[])))
    })
}

fn start(size: usize) -> Sampler<'static> {
    let (cells, mut world, mut registry) = (cells(size), World::new(), Registry::new());
    registry.cloned::<u32>();
    for &cell in &cells {
        let eid = world.spawn_in(cell, (cell,));
        world.add_to_group(eid, EVERYBODY).unwrap();
    }
    Box::new(move |round| {
        let [first, asked, cloned, adopted] = places(size, Rng::new("places", round.number));
        let ask = |world: &World, sum, places: &[usize]| {
            places.iter().fold(sum, |sum, &at| digest(sum, &world.groups_of(eid(at)).unwrap()))
        };
        // This frees the index of the last round.
        world.shrink_to_fit();
        let (building, sum) = time(|| ask(&world, 0, &first));
        let (asking, mut sum) = time(|| ask(&world, sum, &asked));

        let clone = |&place: &usize| world.clone_entity(eid(place), &registry).unwrap();
        let (cloning, clones) = time(|| Vec::from_iter(cloned.iter().map(clone)));
        for clone in clones {
            sum = digest(sum, &world.groups_of(clone).unwrap());
            world.despawn(clone).unwrap();
        }

        let (adopting, ()) = time(|| {
            for &place in &adopted {
                world.despawn(eid(place)).unwrap();
                world.adopt_batch([(eid(place), (cells[place],))]).unwrap();
            }
        });
        sum = ask(&world, sum, &adopted);
        for &place in &adopted {
            world.add_to_group(eid(place), cells[place]).unwrap();
            world.add_to_group(eid(place), EVERYBODY).unwrap();
        }
        let totals = [
            ("ns/groups_of", asking),
            ("ns/clone_entity", cloning),
            ("ns/despawn and adopt", adopting),
            ("ns/call, first 200", building * (CALLS / FIRST_CALLS) as f64),
        ];
        Sample::per(CALLS, &totals, sum)
    })
}
