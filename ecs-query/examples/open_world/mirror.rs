//! The same game by brute force: one vector, scanned whole for every question.

use std::collections::HashMap;

use ecs_query::Eid;

use crate::game::{Body, Drawn, Mesh, Position, Progress};
use crate::map::Map;
use crate::script::Frame;

/// The cell of an entity that is gone.
const GONE: u32 = u32::MAX;

pub(crate) struct Mirror {
    map: Map,
    bodies: Vec<Body>,
    cells: Vec<u32>,
    /// The eid under which the game first drew each body.
    eids: HashMap<usize, Eid>,
}

impl Mirror {
    /// Plays a game from its start, and so owes nothing to the archive.
    pub(crate) fn replay(Progress { script, frames }: Progress) -> Mirror {
        let (bodies, cells, eids) = Default::default();
        let mut mirror = Mirror { map: script.map, bodies, cells, eids };
        script.first_bodies().for_each(|body| mirror.push(body));
        (0..frames).for_each(|number| mirror.play(&script.frame(number)));
        mirror
    }

    /// The positions of the entities in these cells, which ascend.
    fn scan(&self, cells: &[u32]) -> Vec<usize> {
        let span = cells[0]..=cells[cells.len() - 1];
        let is_in = |cell: &u32| span.contains(cell) && cells.binary_search(cell).is_ok();
        self.cells.iter().enumerate().filter(|entry| is_in(entry.1)).map(|entry| entry.0).collect()
    }

    fn push(&mut self, body: Body) {
        self.cells.push(self.map.cell_at(body.0.0));
        self.bodies.push(body);
    }

    pub(crate) fn play(&mut self, Frame { active, refill: (cell, bodies), .. }: &Frame) {
        for at in self.scan(active) {
            let (position, Some(velocity), _) = &mut self.bodies[at] else { continue };
            self.map.step(&mut position.0, &mut velocity.0);
            self.cells[at] = self.map.cell_at(position.0);
        }
        self.scan(&[*cell]).into_iter().for_each(|at| self.cells[at] = GONE);
        bodies.iter().for_each(|&body| self.push(body));
    }

    /// Whether `list` has just the bodies of these cells, in eid order, each under the eid that it
    /// had in earlier lists.
    pub(crate) fn agrees(&mut self, cells: &[u32], list: &[Drawn]) -> bool {
        let looks = |position: Position, mesh: Mesh| (position.0.map(f32::to_bits), mesh.0);
        let of_body = |at: usize| (looks(self.bodies[at].0, self.bodies[at].2), at);
        let mut due: Vec<_> = self.scan(cells).into_iter().map(of_body).collect();
        let mut drawn: Vec<_> =
            list.iter().map(|&(eid, at, mesh)| (looks(at, mesh), eid)).collect();
        due.sort();
        drawn.sort();
        let is_same =
            |((due, at), (drawn, eid))| due == drawn && *self.eids.entry(at).or_insert(eid) == eid;
        list.is_sorted_by(|a, b| a.0 < b.0)
            && due.len() == drawn.len()
            && due.into_iter().zip(drawn).all(is_same)
    }
}
