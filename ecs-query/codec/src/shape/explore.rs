//! Working out a shape, by running a type's reader (its `Deserialize`) once for each question.
//!
//! Each *attempt* leads the reader to one position in the type, notes what the reader asks for
//! there, and stops it with an error. A struct is entered as a map that begins with the wanted
//! field. So a sample value is made only where nothing else gets further: for the earlier elements
//! of a tuple, and for the key of a map.
//!
//! Every limit counts steps and not time, so a type has the same shape on every run.

use std::collections::VecDeque;

use ecs_core::raw::Panics;
use hashbrown::HashMap;

use super::attempt::{Attempt, Choice, CompositeRequest, Limits, Request, Segment};
use super::graph::{
    ALIAS, Composite, Kind, MOST_MEMBERS, MOST_NODES, Member, Type, TypeGraph, UNKNOWN,
};
use super::probe::ShapeProbe;

/// Sets of samples to try for one question. More would satisfy fussier readers, and slow the first
/// save of those that nothing satisfies.
const MOST_TRIES: usize = 512;

/// How to lead the reader to a position in its type.
#[derive(Clone, Default)]
struct Route {
    steps: Vec<Segment>,
    /// The samples that it accepts on the way.
    choices: Vec<Choice>,
}

struct Explorer {
    read: fn(ShapeProbe<'_, '_>),
    nodes: Vec<Composite>,
    known: HashMap<CompositeRequest, Type>,
    /// The nodes that still lack their members, nearest to the root first.
    waiting: VecDeque<(usize, CompositeRequest, Route)>,
    members_left: usize,
    limits: Limits,
}

/// The shape of what `read` reads.
pub(super) fn explore(read: fn(ShapeProbe<'_, '_>)) -> TypeGraph {
    let (nodes, known, waiting, limits) = Default::default();
    let mut explorer = Explorer { read, nodes, known, waiting, members_left: MOST_MEMBERS, limits };
    let root = explorer.elements(&Route::default(), 1)[0];
    while let Some((index, composite, route)) = explorer.waiting.pop_front() {
        explorer.nodes[index].members = match composite.kind {
            Kind::Struct => explorer.fields(&route, composite.names),
            Kind::Enum => explorer.variants(&route, composite.names),
            _ => {
                let types = explorer.elements(&route, composite.len).into_iter();
                types.map(|of| Member { names: String::new(), of }).collect()
            }
        };
        // A half-explored node could list an alias as a member, so it becomes unknown.
        if !explorer.limits.allow_a_step() {
            let members = vec![Member { names: String::new(), of: UNKNOWN }];
            explorer.nodes[index] = Composite { kind: Kind::Newtype, members };
        }
    }
    TypeGraph { root, nodes: explorer.nodes }
}

impl Explorer {
    /// The attempt that came furthest towards the `last` step, which is taken from the end of
    /// `route`.
    fn ask(&mut self, route: &Route, last: Segment) -> Attempt {
        let steps = [&route.steps[..], &[last]].concat();
        let (mut choices, mut best) = (route.choices.clone(), None::<Attempt>);
        for _ in 0..MOST_TRIES {
            let mut attempt = Attempt::new(choices, self.limits);
            if self.limits.allow_a_step() {
                Panics::default().run(|| ShapeProbe::lead(&mut attempt, &steps, self.read));
            }
            self.limits = attempt.limits;
            let next = attempt.next_choices(route.choices.len());
            if best
                .as_ref()
                .is_none_or(|best| attempt.has_arrived || attempt.seen.len() > best.seen.len())
            {
                best = Some(attempt);
            }
            let Some(next) = next else { break };
            choices = next;
        }
        best.expect("it ran once")
    }

    /// The type that `attempt` saw at `position`, to which `step` leads from the end of `route`.
    fn type_seen(
        &mut self,
        attempt: &Attempt,
        position: usize,
        route: &Route,
        step: Segment,
    ) -> Type {
        let (composite, choices) = match attempt.seen.get(position).copied().flatten() {
            None => return UNKNOWN,
            Some((Request::Leaf(name), _)) => return Type::leaf(name),
            Some((Request::Composite(composite), choices)) => (composite, choices),
        };
        if let Some(&known) = self.known.get(&composite) {
            return known;
        }
        if self.nodes.len() == MOST_NODES || composite.len > self.members_left {
            return UNKNOWN;
        }
        self.members_left -= composite.len;
        let index = self.nodes.len();
        self.nodes.push(Composite { kind: composite.kind, members: Vec::new() });
        if composite.visitor.is_some() {
            self.known.insert(composite, Type::node(index));
        }
        let steps = [&route.steps[..], &[step]].concat();
        let route = Route { steps, choices: attempt.choices[..choices].to_vec() };
        self.waiting.push_back((index, composite, route));
        Type::node(index)
    }

    fn elements(&mut self, route: &Route, len: usize) -> Vec<Type> {
        let Some(last) = len.checked_sub(1) else { return Vec::new() };
        let attempt = self.ask(route, Segment::Element(last));
        (0..len).map(|at| self.type_seen(&attempt, at, route, Segment::Element(at))).collect()
    }

    fn fields(&mut self, route: &Route, names: &[&'static str]) -> Vec<Member> {
        let mut fields = Vec::new();
        let mut last_key = None;
        for &name in names {
            let attempt = self.ask(route, Segment::Field(name));
            if !add_alias(&mut fields, name, &mut last_key, attempt.key) {
                let of = self.type_seen(&attempt, 0, route, Segment::Field(name));
                fields.push(Member { names: name.to_owned(), of });
            }
        }
        // A reader that was written by hand may take only a sequence.
        if fields.iter().all(|field| field.of == UNKNOWN) {
            let types = self.elements(route, fields.len());
            fields.iter_mut().zip(types).for_each(|(field, of)| field.of = of);
        }
        fields
    }

    fn variants(&mut self, route: &Route, names: &[&'static str]) -> Vec<Member> {
        let mut variants = Vec::new();
        let mut last_key = None;
        for &name in names {
            let key = self.ask(route, Segment::VariantName(name)).key;
            if !add_alias(&mut variants, name, &mut last_key, key) {
                let step = Segment::Variant(variants.len() as u32);
                let attempt = self.ask(route, step);
                let of = self.type_seen(&attempt, 0, route, step);
                variants.push(Member { names: name.to_owned(), of });
            }
        }
        variants
    }
}

/// Adds `name` to the last member, if the reader took both for the same. Serde lists each member's
/// aliases beside its name, and does not say which are which.
fn add_alias(members: &mut [Member], name: &str, last: &mut Option<u64>, key: Option<u64>) -> bool {
    let is_alias = std::mem::replace(last, key) == key && key.is_some();
    if let Some(member) = members.last_mut().filter(|_| is_alias) {
        member.names.push(ALIAS);
        member.names.push_str(name);
    }
    is_alias
}
