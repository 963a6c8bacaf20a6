//! One turn, as systems.

use ecs_query::{Commands, Eid, Term};
use ecs_systems::{
    IntoSystem, Local, Query, Reader, ResMut, Schedule, SystemResult, With, Without, Writer,
};

use crate::world::*;

/// Ghouls follow the hero from this many steps away.
const SIGHT: i32 = 6;

type Ghoul = (With<Health>, Without<Hero>);

#[derive(Term)]
struct Walker<'q> {
    place: &'q mut Place,
    health: &'q Health,
}

pub(crate) fn turn() -> Schedule {
    let mut turn = Schedule::new("turn");
    turn.add(move_hero).add(take_gold).add(move_ghouls).add(wound).add(bury);
    turn.add(raise_ghoul.run_if(every_tenth_turn)).update().add(judge);
    turn
}

/// Both queries name `Place`, and one writes it. That is fine, since no entity matches both.
fn move_hero(
    mut steps: Reader<Step>,
    mut heroes: Query<&mut Place, With<Hero>>,
    ghouls: Query<(Eid, &Place), Ghoul>,
    mut hits: Writer<Hit>,
) -> SystemResult {
    let hero = heroes.single()?;
    for Step(x, y) in steps.read() {
        let goal = Place(hero.0 + x, hero.1 + y);
        match ghouls.read_all().find(|(_, place)| **place == goal) {
            Some((ghoul, _)) => hits.write(Hit(ghoul)),
            None if !is_wall(goal) => *hero = goal,
            None => {}
        }
    }
    Ok(())
}

fn take_gold(
    mut heroes: Query<(&Place, &mut Health), With<Hero>>,
    mut gold: Query<(Eid, &Place), With<Gold>>,
    commands: &mut Commands,
) -> SystemResult {
    let (hero, health) = heroes.single()?;
    for (coin, _) in gold.iter().filter(|(_, place)| *place == hero) {
        health.0 += 1;
        commands.despawn(coin);
    }
    Ok(())
}

fn move_ghouls(
    mut heroes: Query<(Eid, &Place), With<Hero>>,
    mut ghouls: Query<Walker, Without<Hero>>,
    mut hits: Writer<Hit>,
) -> SystemResult {
    let (hero, &prey) = heroes.single()?;
    let mut taken: Vec<_> = ghouls.iter().map(|ghoul| *ghoul.place).collect();
    for (at, Walker { place, health }) in ghouls.iter().enumerate() {
        let (x, y) = (prey.0 - place.0, prey.1 - place.1);
        let closer = [Place(place.0 + x.signum(), place.1), Place(place.0, place.1 + y.signum())];
        let is_free = |goal: &Place| !is_wall(*goal) && !taken.contains(goal);
        match x.abs() + y.abs() {
            _ if health.0 < 2 => {} // A wounded ghoul cowers.
            ..=1 => hits.write(Hit(hero)),
            2..=SIGHT => *place = closer.into_iter().find(is_free).unwrap_or(*place),
            _ => {}
        }
        taken[at] = *place;
    }
    Ok(())
}

fn wound(mut hits: Reader<Hit>, mut creatures: Query<&mut Health>) {
    for &Hit(eid) in hits.read() {
        creatures.get(eid).into_iter().for_each(|health| health.0 -= 1);
    }
}

fn bury(mut ghouls: Query<(Eid, &Health), Without<Hero>>, commands: &mut Commands) {
    ghouls.iter().filter(|(_, health)| health.0 <= 0).for_each(|(eid, _)| commands.despawn(eid));
}

/// The count is in the world, so an undo and a load bring it back.
fn every_tenth_turn(mut turns: Local<u32>) -> bool {
    *turns += 1;
    turns.is_multiple_of(10)
}

fn raise_ghoul(
    pits: Query<&Place, With<Pit>>,
    creatures: Query<&Place, With<Health>>,
    commands: &mut Commands,
) {
    for &pit in pits.read_all().filter(|&pit| creatures.read_all().all(|place| place != pit)) {
        commands.spawn(ghoul(pit));
    }
}

fn judge(
    mut heroes: Query<&Health, With<Hero>>,
    gold: Query<Eid, With<Gold>>,
    mut state: ResMut<State>,
) -> SystemResult {
    if heroes.single()?.0 <= 0 {
        *state = State::Lost;
    } else if gold.count() == 0 {
        *state = State::Won;
    }
    Ok(())
}
