//! A store of bodies outside the world, as a physics engine has. Hooks keep it in step.

use ecs_query::{Eid, World};
use serde::{Deserialize, Serialize};

use crate::game::Position;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Body {
    radius: f32,
    /// Its place in the store, which means nothing in a save or a checkpoint.
    #[serde(skip)]
    handle: usize,
}

impl Body {
    pub(crate) fn new(radius: f32) -> Body {
        Body { radius, handle: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ball {
    pub(crate) owner: Eid,
    pub(crate) radius: f32,
    pub(crate) at: [f32; 2],
}

#[derive(Default)]
pub(crate) struct Physics {
    pub(crate) balls: Vec<Option<Ball>>,
    free: Vec<usize>,
}

pub(crate) fn attach(world: &mut World) {
    world.insert_resource(Physics::default());
    world.on_add(|owner, body: &mut Body, _, context| {
        let Physics { balls, free } = &mut *context.world.resource_mut();
        body.handle = free.pop().unwrap_or(balls.len());
        balls.resize(balls.len().max(body.handle + 1), None);
        balls[body.handle] = Some(Ball { owner, radius: body.radius, at: [0.0; 2] });
    });
    world.on_replace(|_, old: &mut Body, new, context| {
        new.handle = old.handle;
        let ball = &mut context.world.resource_mut::<Physics>().balls[new.handle];
        ball.iter_mut().for_each(|ball| ball.radius = new.radius);
    });
    world.on_remove(|_, body: &mut Body, _, context| {
        let mut physics = context.world.resource_mut::<Physics>();
        physics.balls[body.handle] = None;
        physics.free.push(body.handle);
    });
}

/// Moves each ball to where its entity is.
pub(crate) fn step(world: &World) {
    let mut physics = world.resource_mut::<Physics>();
    world.query::<(&Body, &Position)>().for_each(|(body, at)| {
        physics.balls[body.handle].iter_mut().for_each(|ball| ball.at = at.0);
    });
}
