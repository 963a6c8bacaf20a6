//! The same trees in plain vectors.

use super::Tree;
use crate::data::{Mesh, Position, Velocity, advance, digest_body};

#[derive(Default)]
struct Node {
    place: Position,
    offset: Velocity,
    parent: Option<usize>,
    children: Vec<usize>,
    is_dead: bool,
}

pub(super) struct Model(Vec<Node>);

/// What a node adds to a checksum.
pub(super) fn digest(place: &Position, offset: &Velocity) -> u64 {
    digest_body(place, offset, &Mesh(0))
}

/// The place of a node whose parent is at `above`.
#[inline(always)]
pub(super) fn placed(mut above: Position, offset: &Velocity) -> Position {
    advance(&mut above, offset);
    above
}

impl Tree for Model {
    type Handle = usize;

    fn new() -> Model {
        Model(Vec::new())
    }

    fn spawn(&mut self, offset: Velocity, _: bool) -> usize {
        self.0.push(Node { offset, ..Node::default() });
        self.0.len() - 1
    }

    fn set_parent(&mut self, child: usize, parent: usize) {
        if let Some(old) = self.0[child].parent.replace(parent) {
            self.0[old].children.retain(|&other| other != child);
        }
        self.0[parent].children.push(child);
    }

    fn list_children(&self, parent: usize, out: &mut Vec<usize>) {
        out.extend(&self.0[parent].children);
    }

    fn pass(&mut self, root: usize) {
        let above = self.0[root].parent.map(|parent| self.0[parent].place);
        self.0[root].place = placed(above.unwrap_or_default(), &self.0[root].offset);
        self.0[root].children.clone().into_iter().for_each(|child| self.pass(child));
    }

    fn despawn(&mut self, root: usize) {
        self.0[root].is_dead = true;
        self.0[root].children.clone().into_iter().for_each(|child| self.despawn(child));
    }

    fn checksum(&mut self) -> u64 {
        self.0
            .iter()
            .filter(|node| !node.is_dead)
            .map(|node| digest(&node.place, &node.offset))
            .sum()
    }
}
