//! Turrets shoot at units that walk round a ring of cells. Bullets come and go by the thousand,
//! and set fire to what they hit. A plain simulation of the same rules checks every tick.

use std::collections::BTreeMap;

use ecs_query::{Commands, Eid, World};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Unit {
    place: u32,
    speed: u32,
    health: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Burning(u32);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Turret {
    cell: u32,
    target: Option<Eid>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Bullet {
    target: Eid,
    flight: u32,
}

const CELLS: u32 = 500;
const CELL_WIDTH: u32 = 64;

impl Unit {
    fn cell(self) -> u32 {
        self.place / CELL_WIDTH % CELLS
    }
}

fn tick(world: &mut World, commands: &mut Commands) {
    for (eid, unit, burning) in &mut world.query::<(Eid, &mut Unit, Option<&mut Burning>)>() {
        unit.place += unit.speed;
        if let Some(Burning(ticks)) = burning {
            (unit.health, *ticks) = (unit.health - 1, *ticks - 1);
            if *ticks == 0 {
                commands.remove::<Burning>(eid);
            }
        }
        if unit.health <= 0 {
            commands.despawn_later(eid);
        }
    }
    world.query::<(Eid, &mut Bullet)>().for_each_with(|(eid, bullet), others| {
        bullet.flight -= 1;
        if bullet.flight == 0 {
            commands.despawn(eid);
            if let Ok(mut unit) = others.get_mut::<Unit>(bullet.target) {
                unit.health -= 1;
                commands.insert(bullet.target, (Burning(3),));
            }
        }
    });
    world.query::<&mut Turret>().for_each_with(|turret, others| {
        let is_near = |&eid: &Eid| others.get::<Unit>(eid).is_ok_and(|u| u.cell() == turret.cell);
        turret.target = turret.target.filter(is_near).or_else(|| world.members(turret.cell).next());
        if let Some(target) = turret.target {
            commands.spawn((Bullet { target, flight: 5 },));
        }
    });
    assert_eq!(commands.apply(world).skipped(), []);
    world.update();
}

#[derive(Debug, PartialEq)]
struct Plain {
    units: BTreeMap<Eid, (Unit, Option<Burning>)>,
    turrets: Vec<Turret>,
    bullets: Vec<Bullet>,
}

impl Plain {
    fn of(world: &World) -> Plain {
        let mut units = world.query::<(Eid, &Unit, Option<&Burning>)>();
        Plain {
            units: units
                .iter()
                .map(|(eid, &unit, burning)| (eid, (unit, burning.copied())))
                .collect(),
            turrets: world.query::<&Turret>().iter().copied().collect(),
            bullets: world.query::<&Bullet>().iter().copied().collect(),
        }
    }

    fn tick(&mut self) {
        let (mut oldest_in, mut dead) = (BTreeMap::new(), Vec::new());
        for (&eid, (unit, burning)) in &mut self.units {
            oldest_in.entry(unit.cell()).or_insert(eid);
            unit.place += unit.speed;
            unit.health -= i32::from(burning.is_some());
            *burning = burning.map(|Burning(ticks)| Burning(ticks - 1)).filter(|left| left.0 > 0);
            dead.extend((unit.health <= 0).then_some(eid));
        }
        self.bullets.iter_mut().for_each(|bullet| bullet.flight -= 1);
        for bullet in self.bullets.extract_if(.., |bullet| bullet.flight == 0) {
            if let Some((unit, burning)) = self.units.get_mut(&bullet.target) {
                (unit.health, *burning) = (unit.health - 1, Some(Burning(3)));
            }
        }
        for turret in &mut self.turrets {
            let is_near =
                |eid: &Eid| self.units.get(eid).is_some_and(|u| u.0.cell() == turret.cell);
            turret.target = turret.target.filter(is_near).or(oldest_in.get(&turret.cell).copied());
            self.bullets.extend(turret.target.map(|target| Bullet { target, flight: 5 }));
        }
        dead.iter().for_each(|eid| _ = self.units.remove(eid));
    }
}

fn main() {
    let (mut world, mut commands, mut rng) =
        (World::new(), Commands::new(), fastrand::Rng::with_seed(1));
    world.group_by(|unit: &Unit| unit.cell());
    for _ in 0..10_000 {
        let unit = Unit { place: rng.u32(..CELLS * CELL_WIDTH), speed: rng.u32(..9), health: 60 };
        world.spawn((unit,));
    }
    (0..2 * CELLS).for_each(|turret| _ = world.spawn((Turret { cell: turret / 2, target: None },)));

    let mut plain = Plain::of(&world);
    for _ in 0..200 {
        tick(&mut world, &mut commands);
        plain.tick();
        assert!(Plain::of(&world) == plain);
    }
    let burning = world.query::<&Burning>().count();
    assert!(plain.bullets.len() > 1000 && burning > 0 && plain.units.len() < 10_000);
    println!("200 ticks match: {} units left, {burning} of them burning", plain.units.len());
}

#[test]
fn agrees_with_brute_force() {
    main();
}
