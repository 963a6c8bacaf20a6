//! The map, the first entities and the players' orders. Both the server and its mirror follow it.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

pub(crate) const PER_CELL: u32 = 100;
/// Cells along the side of a chunk, which is streamed as a whole.
const CHUNK: u32 = 5;
/// In cells a tick. A creature crosses a border about once in 100 ticks.
const CREATURE_SPEED: f32 = 0.01;
const PLAYER_SPEED: f32 = 0.05;
/// Where an item is beside its owner, and a rider above its horse.
pub(crate) const CARRIED: [f32; 2] = [0.02, 0.0];
pub(crate) const SEATED: [f32; 2] = [0.0, 0.03];
/// The network ids of items begin here. Those of creatures count from 0.
const FIRST_ITEM: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub(crate) struct Creature {
    pub(crate) id: u32,
    pub(crate) at: [f32; 2],
    pub(crate) speed: [f32; 2],
    pub(crate) mesh: u32,
}

impl Creature {
    /// The radius of its physics body, if it has one.
    pub(crate) fn radius(self) -> Option<f32> {
        self.id.is_multiple_of(10).then_some(1.0 + (self.mesh % 4) as f32)
    }

    /// The ids of the items that it is born with.
    pub(crate) fn items(self) -> Range<u32> {
        let first = FIRST_ITEM + self.id / 10;
        first..first + if self.id.is_multiple_of(20) { 2 } else { 0 }
    }
}

/// It names entities by network id, and does nothing if one is dead or unloaded.
pub(crate) enum Order {
    Scenery {
        at: [f32; 2],
        mesh: u32,
    },
    Spawn(Creature),
    Kill(u32),
    /// Kills every loaded creature whose id is below this.
    Retire(u32),
    Give {
        item: u32,
        owner: u32,
    },
    Mount {
        rider: u32,
        horse: u32,
    },
}

/// A square of cells, one unit wide each, whose edges meet.
#[derive(Clone, Copy)]
pub(crate) struct Script {
    side: u32,
    pub(crate) players: u32,
    seed: u64,
}

impl Script {
    pub(crate) fn new(entities: u32, players: u32, seed: u64) -> Script {
        Script { side: (entities / PER_CELL).isqrt() / CHUNK * CHUNK, players, seed }
    }

    pub(crate) fn cells(self) -> u32 {
        self.side * self.side
    }

    fn rng(self, purpose: u64, number: u32) -> Rng {
        Rng::with_seed(Rng::with_seed(self.seed).u64(..) ^ purpose << 56 ^ u64::from(number) << 16)
    }

    /// `at` and then `step`.
    pub(crate) fn add(self, at: [f32; 2], step: [f32; 2]) -> [f32; 2] {
        let side = self.side as f32;
        [at[0] + step[0], at[1] + step[1]].map(|sum| match sum {
            ..0.0 => sum + side,
            _ if sum >= side => sum - side,
            _ => sum,
        })
    }

    pub(crate) fn cell_at(self, at: [f32; 2]) -> u32 {
        let [x, y] = at.map(|along| (along as u32).min(self.side - 1));
        y * self.side + x
    }

    pub(crate) fn chunk_of(self, cell: u32) -> u32 {
        cell / self.side / CHUNK * (self.side / CHUNK) + cell % self.side / CHUNK
    }

    pub(crate) fn cells_of(self, chunk: u32) -> impl Iterator<Item = u32> {
        let across = self.side / CHUNK;
        let corner = (chunk / across * self.side + chunk % across) * CHUNK;
        (0..CHUNK * CHUNK).map(move |at| corner + at / CHUNK * self.side + at % CHUNK)
    }

    /// The cell of a player, and the eight that lie `reach` cells from it.
    pub(crate) fn around(self, player: u32, tick: u32, reach: u32) -> [u32; 9] {
        let (mut rng, side) = (self.rng(1, player), self.side);
        let [x, y] = [(); 2].map(|()| {
            let (start, speed) = (rng.f32() * side as f32, (rng.f32() * 2.0 - 1.0) * PLAYER_SPEED);
            (start + speed * tick as f32).rem_euclid(side as f32) as u32 + side - reach
        });
        std::array::from_fn(|at| {
            (y + at as u32 / 3 * reach) % side * side + (x + at as u32 % 3 * reach) % side
        })
    }

    /// The chunks that no player is in or next to.
    pub(crate) fn far_chunks(self, tick: u32) -> BTreeSet<u32> {
        let mut is_far = vec![true; (self.cells() / CHUNK / CHUNK) as usize];
        for cell in (0..self.players).flat_map(|player| self.around(player, tick, CHUNK)) {
            is_far[self.chunk_of(cell) as usize] = false;
        }
        (0..).zip(is_far).filter(|chunk| chunk.1).map(|chunk| chunk.0).collect()
    }

    fn anywhere(self, rng: &mut Rng) -> [f32; 2] {
        [(); 2].map(|()| rng.f32() * self.side as f32)
    }

    fn creature(self, id: u32, rng: &mut Rng) -> Creature {
        let at = self.anywhere(rng);
        let speed = [(); 2].map(|()| (rng.f32() * 2.0 - 1.0) * CREATURE_SPEED);
        Creature { id, at, speed, mesh: rng.u32(..) }
    }

    /// Scenery, and among it a tenth of creatures, all born anywhere. Their items are another
    /// hundredth. Each piece of scenery has a mesh of its own, by which the mirror knows it.
    pub(crate) fn first_orders(self) -> impl Iterator<Item = Order> {
        let mut rng = self.rng(2, 0);
        let places = (0..self.cells() * PER_CELL).filter(|place| place % 100 != 1);
        places.map(move |place| match place % 10 {
            0 => Order::Spawn(self.creature(place / 10, &mut rng)),
            _ => Order::Scenery { at: self.anywhere(&mut rng), mesh: place },
        })
    }

    /// In a world of a million, about 100 births, deaths and gifts, and 10 riders who mount a
    /// newborn horse. If some have come `late`, there is one more birth before the others, and so
    /// the rest get other eids than they did.
    pub(crate) fn orders(self, tick: u32, late: bool) -> Vec<Order> {
        let (mut rng, count) = (self.rng(3, tick), (self.cells() / 100).max(10));
        let first = self.cells() * PER_CELL / 10 + tick * (count + 1);
        let extra = self.creature(first + count, &mut rng);
        let mut orders = Vec::from_iter(late.then_some(Order::Spawn(extra)));
        // Creatures die of old age, so that the world keeps its size however long it runs.
        let oldest = first.saturating_sub(self.cells() * PER_CELL / 5);
        orders.extend((oldest > 0).then_some(Order::Retire(oldest)));
        // The newest are picked often, since it is their eids that a rollback hands out again.
        let pick = |rng: &mut Rng| match rng.u8(..4) {
            0 => first - 1 - rng.u32(..4 * count),
            _ => rng.u32(oldest..first),
        };
        for id in first..first + count {
            orders.push(Order::Spawn(self.creature(id, &mut rng)));
            orders.push(Order::Kill(pick(&mut rng)));
            let item = FIRST_ITEM + pick(&mut rng) / 10;
            orders.push(Order::Give { item, owner: pick(&mut rng) });
            if id.is_multiple_of(10) {
                orders.push(Order::Mount { rider: pick(&mut rng), horse: id });
            }
        }
        orders
    }
}
