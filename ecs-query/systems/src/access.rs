//! What systems touch, and when two of them, or two parameters of one, get in each other's way.

use std::fmt;

use ecs_query::{DynType, Footprint, TypeKind};

use crate::error::AddError;

/// What one parameter borrows while its system runs.
#[derive(Debug)]
pub(crate) enum Claim {
    Query(Footprint),
    Resource { of: DynType, writes: bool },
}

/// What a parameter or a system does with a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Writes,
    Reads,
    /// It asks which entities have a tag.
    Tests,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Subject {
    of: DynType,
    is_resource: bool,
}

/// Everything that decides a system's place in a schedule. A component's presence is not in it, since
/// only `&mut World` changes that.
#[derive(Debug, Default)]
pub(crate) struct Uses {
    list: Vec<(Subject, Mode)>,
    pub(crate) needs: Needs,
}

/// What a system has that a schedule must tend with `&mut World`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Needs {
    pub(crate) messages: bool,
    /// Resources that must exist, or from which state is taken.
    pub(crate) state: bool,
    pub(crate) commands: bool,
}

/// Why a later system waits for an earlier one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reason {
    subject: Subject,
    earlier: Mode,
    later: Mode,
}

impl Uses {
    pub(crate) fn add_component(&mut self, of: DynType, mode: Mode) {
        if mode != Mode::Tests || is_tag(of) {
            self.list.push((Subject { of, is_resource: false }, mode));
        }
        // The type may be tracked at any time.
        if let Some(changed) = of.changed().filter(|_| mode == Mode::Writes) {
            self.add_component(changed, Mode::Writes);
        }
    }

    fn add_claim(&mut self, claim: &Claim) {
        match *claim {
            Claim::Query(ref query) => {
                query.writes().for_each(|of| self.add_component(of, Mode::Writes));
                query.reads().for_each(|of| self.add_component(of, Mode::Reads));
                query.tests().for_each(|of| self.add_component(of, Mode::Tests));
            }
            Claim::Resource { of, writes } => {
                let mode = if writes { Mode::Writes } else { Mode::Reads };
                self.list.push((Subject { of, is_resource: true }, mode));
            }
        }
    }

    pub(crate) fn append(&mut self, mut other: Uses) {
        self.list.append(&mut other.list);
        self.needs.messages |= other.needs.messages;
        self.needs.state |= other.needs.state;
        self.needs.commands |= other.needs.commands;
    }

    /// Why the order of the two systems matters, if it does.
    pub(crate) fn reason_to_follow(&self, earlier: &Uses) -> Option<Reason> {
        self.list.iter().find_map(|&(subject, later)| {
            let clashes = |other: &&(Subject, Mode)| {
                other.0 == subject && (other.1 == Mode::Writes || later == Mode::Writes)
            };
            earlier.list.iter().find(clashes).map(|&(_, earlier)| Reason {
                subject,
                earlier,
                later,
            })
        })
    }
}

/// The words that follow the name of the earlier system.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = |mode| match mode {
            Mode::Writes => "writes",
            Mode::Reads => "reads",
            Mode::Tests => "filters on",
        };
        let Subject { of, is_resource } = self.subject;
        let kind = if is_resource { "the resource " } else { "" };
        let (earlier, later, name) = (verb(self.earlier), verb(self.later), short_name(of.name()));
        write!(f, "which {earlier} {kind}`{name}`, since this {later} it")
    }
}

/// What the parameters of one function have declared.
#[derive(Debug, Default)]
pub struct Declaration {
    /// Each with the type name of its parameter.
    claims: Vec<(&'static str, Claim)>,
    pub(crate) uses: Uses,
}

impl Declaration {
    pub(crate) fn claim<Parameter>(&mut self, claim: Claim) {
        self.uses.add_claim(&claim);
        self.claims.push((std::any::type_name::<Parameter>(), claim));
    }

    /// Refuses parameters that cannot be borrowed at once. Returns the types that must be
    /// [split](ecs_query::World::split) among the queries.
    pub(crate) fn check(&self, system: &str) -> Result<Vec<DynType>, AddError> {
        let refusal = |[first, second]: [usize; 2], over: DynType, fix| AddError::Conflict {
            system: system.to_owned(),
            first: short_name(self.claims[first.min(second)].0),
            second: short_name(self.claims[first.max(second)].0),
            over: short_name(over.name()),
            fix,
        };
        let mut split = Vec::new();
        for (later, (name, claim)) in self.claims.iter().enumerate() {
            if let Some(over) = claim.query().and_then(Footprint::aliased) {
                let (query, over) = (short_name(name), short_name(over.name()));
                return Err(AddError::Aliased { system: system.to_owned(), query, over });
            }
            for (earlier, (_, other)) in self.claims[..later].iter().enumerate() {
                let shared = claim.share_with(other);
                split.extend(shared.map_err(|(over, fix)| refusal([earlier, later], over, fix))?);
            }
        }
        // A query that shares a type borrows the tags that it filters on.
        let queries =
            || self.claims.iter().enumerate().filter_map(|(at, own)| Some((at, own.1.query()?)));
        for (at, query) in queries().filter(|(_, query)| borrows_any(query, &split)) {
            for tag in
                query.tests().filter(|&of| is_tag(of) && !query.writes().any(|own| own == of))
            {
                if let Some((writer, _)) =
                    queries().find(|other| other.1.writes().any(|of| of == tag))
                {
                    return Err(refusal([at, writer], tag, FIX_TAG));
                }
            }
        }
        Ok(split)
    }
}

const FIX_QUERIES: &str = "give one a `With<T>` and the other a `Without<T>`, so that no entity matches \
    both. `T` cannot be `Added`, `Changed` or a tag that the system writes.";
const FIX_RESOURCES: &str = "take it once, or use two systems";
const FIX_TAG: &str = "queries that share a type must not have their filters' tags written by another \
    query of the system. Set the tag with `Commands`, or in another system.";

impl Claim {
    fn query(&self) -> Option<&Footprint> {
        if let Claim::Query(query) = self { Some(query) } else { None }
    }

    /// The types that the two must split, or else one that they cannot, with the fix.
    fn share_with(&self, other: &Claim) -> Result<Vec<DynType>, (DynType, &'static str)> {
        match (self, other) {
            (Claim::Query(own), Claim::Query(other)) => match own.conflicts(other).next() {
                Some(over) if !own.is_disjoint_from(other) => Err((over, FIX_QUERIES)),
                _ => Ok(own.conflicts(other).collect()),
            },
            (
                &Claim::Resource { of, writes },
                &Claim::Resource { of: other, writes: other_writes },
            ) if of == other && (writes || other_writes) => Err((of, FIX_RESOURCES)),
            _ => Ok(Vec::new()),
        }
    }
}

pub(crate) fn borrows_any(query: &Footprint, types: &[DynType]) -> bool {
    query.reads().chain(query.writes()).any(|of| types.contains(&of))
}

fn is_tag(of: DynType) -> bool {
    of.kind() == TypeKind::Tag
}

/// A type's name without the paths in it, and without the lifetimes that were left out.
pub(crate) fn short_name(name: &str) -> String {
    let is_in_path = |sign: char| sign.is_alphanumeric() || "_:{}".contains(sign);
    let pieces = name.split_inclusive(|sign| !is_in_path(sign));
    let short: String = pieces.filter_map(|piece| piece.rsplit("::").next()).collect();
    short.replace("'_, ", "").replace("<'_>", "")
}
