//! Frames of 10,000 random moves among cells, and in or out of one group that began with everybody.

use ecs_bench::{Sample, Sampler, Workload, chain, time};
use ecs_query::{Eid, World};

use super::{K, M, Start, sized};
use crate::plan::{PER_CELL, Rng};

pub(super) fn workload() -> Workload {
    let ways: &[(_, Start)] = &[("ecs", |size| start(size, true))];
    sized("group_moves", &[100 * K, M, 4 * M], ways, |size| start(size, false))
}

const MOVES: usize = 10 * 10 * K;
const EVERYBODY: u32 = u32::MAX;

fn eid(place: usize) -> Eid {
    Eid::new(place as u64 + 1).unwrap()
}

fn digest(group: u32, member: Eid) -> u64 {
    chain(u64::from(group) << 24, member.get()) >> 32
}

/// Without `is_real`, it only keeps the plain lists from which the moves are planned.
fn start(size: usize, is_real: bool) -> Sampler<'static> {
    let mut cells: Vec<u32> = (0..size).map(|place| (place / PER_CELL) as u32).collect();
    let (mut is_in, mut world) = (vec![true; size], World::new());
    for &cell in cells.iter().filter(|_| is_real) {
        let eid = world.spawn_in(cell, ());
        world.add_to_group(eid, EVERYBODY).unwrap();
    }
    Box::new(move |round| {
        let mut rng = Rng::new("moves", round.number);
        let plan = |_| {
            let (place, to) = (rng.below(size), rng.below(size / PER_CELL) as u32);
            is_in[place] ^= true;
            (eid(place), std::mem::replace(&mut cells[place], to), to, is_in[place])
        };
        let moves: Vec<_> = (0..MOVES).map(plan).collect();
        if !is_real {
            let both = |at: usize| {
                digest(cells[at], eid(at)) + u64::from(is_in[at]) * digest(EVERYBODY, eid(at))
            };
            return Sample::of("", 0.0, (0..size).map(both).sum());
        }
        let (among, ()) = time(|| {
            moves.iter().for_each(|&(e, from, to, _)| world.move_to_group(e, from, to).unwrap())
        });
        let toggle = |&(eid, _, _, joins): &(Eid, u32, u32, bool)| match joins {
            true => assert_eq!(world.add_to_group(eid, EVERYBODY), Ok(true)),
            false => assert_eq!(world.remove_from_group(eid, EVERYBODY), Ok(true)),
        };
        let (toggling, ()) = time(|| moves.iter().for_each(toggle));
        let sum = |group| world.members(group).map(|member| digest(group, member)).sum::<u64>();
        let totals = [("ns/move among cells", among), ("ns/move in or out", toggling)];
        Sample::per(MOVES, &totals, world.groups().map(sum).sum())
    })
}
