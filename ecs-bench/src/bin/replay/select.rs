//! Patterns as typed queries, and their rows as answers.

use ecs_query::{Despawning, Eid, Has, Query, Term, World};

use crate::names::{Data, Name, Tag};
use crate::syntax::{Need, Pattern};

/// Adds the absent terms as filters, and the required ones that pass `wanted`.
pub(crate) fn filtered<'w, Q: Term>(
    query: Query<'w, Q>,
    pattern: &Pattern,
    wanted: impl Fn(Name) -> bool,
) -> Query<'w, Q> {
    pattern.iter().fold(query, |query, &(name, need)| match need {
        Need::Required if wanted(name) => with_name!(name, T => query.with::<T>()),
        Need::Absent => with_name!(name, T => query.without::<T>()),
        _ => query,
    })
}

/// A term that gives a component's value.
trait Column: Term {
    fn value(item: Self::Item<'_>) -> Option<i64>;
}

impl<const N: usize> Column for &Data<N> {
    fn value(item: &Data<N>) -> Option<i64> {
        Some(item.0)
    }
}

impl<const N: usize> Column for Option<&Data<N>> {
    fn value(item: Option<&Data<N>>) -> Option<i64> {
        item.map(|data| data.0)
    }
}

type Visit<'a> = &'a mut dyn FnMut(Eid, [Option<i64>; 5], [bool; 4]);

type Tags = (Has<Tag<0>>, Has<Tag<1>>, Has<Tag<2>>, Has<Despawning>);

fn run<A: Column, B: Column, C: Column, D: Column, P: Column>(
    world: &World,
    pattern: &Pattern,
    first_only: bool,
    visit: Visit<'_>,
) {
    let query = world.query::<(Eid, A, B, C, D, P, Tags)>();
    let mut query = filtered(query, pattern, |name| matches!(name, Name::Tag(_)));
    let row = |(eid, a, b, c, d, p, tags): (_, _, _, _, _, _, (_, _, _, _))| {
        visit(eid, [A::value(a), B::value(b), C::value(c), D::value(d), P::value(p)], tags.into());
    };
    if first_only { query.first().into_iter().for_each(row) } else { query.for_each(row) }
}

/// Chooses `&T` or `Option<&T>` for each component in turn, and gives that instance of `run`.
macro_rules! choose {
    ($pattern:ident [$($chosen:ty,)*]) => { run::<$($chosen),*> as fn(&World, &Pattern, bool, Visit<'_>) };
    ($pattern:ident [$($chosen:ty,)*] $at:literal $($rest:literal)*) => {
        match $pattern.contains(&(Name::Data($at), Need::Required)) {
            true => choose!($pattern [$($chosen,)* &Data<$at>,] $($rest)*),
            false => choose!($pattern [$($chosen,)* Option<&Data<$at>>,] $($rest)*),
        }
    };
}

pub(crate) fn select(world: &World, pattern: &Pattern, first_only: bool) -> String {
    let (mut rows, mut row) = (Rows::default(), Vec::new());
    choose!(pattern [] 0 1 2 3 4)(world, pattern, first_only, &mut |eid, data, tags| {
        row.clear();
        row.push(eid.get() as i64);
        for term in pattern {
            match *term {
                (Name::Data(at), Need::Required) => row.extend(data[at]),
                (Name::Data(at), Need::Optional) => row.extend(data[at].map_or([0, 0], |v| [1, v])),
                (Name::Tag(at), Need::Optional) => row.push(tags[at].into()),
                _ => {}
            }
        }
        rows.push(&row);
    });
    rows.answer()
}

/// Up to this many rows are written out, and more are hashed.
const LISTED: usize = 12;

#[derive(Default)]
pub(crate) struct Rows {
    listed: Vec<String>,
    count: usize,
    hash: Option<u64>,
}

impl Rows {
    pub(crate) fn push(&mut self, row: &[i64]) {
        self.count += 1;
        if self.count <= LISTED {
            self.listed.push(row.iter().map(i64::to_string).collect::<Vec<_>>().join(","));
        }
        let step = |hash: u64, &value: &i64| (hash ^ value as u64).wrapping_mul(0x100_0000_01b3);
        self.hash = Some(row.iter().fold(self.hash.unwrap_or(0xcbf2_9ce4_8422_2325), step));
    }

    pub(crate) fn answer(self) -> String {
        match self.hash {
            None => "none".into(),
            Some(_) if self.count <= LISTED => self.listed.join(" "),
            Some(hash) => format!("n={} fnv={hash:016x}", self.count),
        }
    }
}
