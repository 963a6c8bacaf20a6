//! Finding and naming the difference between two shapes.

use hashbrown::HashSet;

use super::ShapeError;
use super::graph::{ALIAS, Kind, MOST_MEMBERS, Member, Type, TypeGraph, UNKNOWN};

/// Two real shapes pair each member about once. A forged one could pair each with every other.
const MOST_STEPS: usize = 16 * MOST_MEMBERS;

/// The recorded and the current type at one position.
struct Pair {
    old: Type,
    new: Type,
    /// The index of the enclosing pair, and this pair's position among its members.
    parent: Option<(usize, usize)>,
}

/// Fails with the difference that is nearest to the root.
pub(super) fn compare(old: &TypeGraph, new: &TypeGraph, name: &str) -> Result<(), ShapeError> {
    let changed = |place, was, is| ShapeError::Changed { place, was, is };
    let mut pairs = vec![Pair { old: old.root, new: new.root, parent: None }];
    let (mut seen, mut steps) = (HashSet::new(), 0);
    for at in 0.. {
        let Some(&Pair { old: was, new: is, .. }) = pairs.get(at) else { break };
        let (before, now) = match (old.node(was), new.node(is)) {
            _ if was == UNKNOWN || is == UNKNOWN => continue,
            (None, None) if was == is => continue,
            (Some(before), Some(now))
                if before.kind == now.kind
                    && (now.kind.has_names() || before.members.len() == now.members.len()) =>
            {
                (before, now)
            }
            _ => {
                let place = format!("`{name}{}`", path(new, &pairs, at));
                return Err(changed(place, old.describe(was), new.describe(is)));
            }
        };
        for position in 0..before.members.len().max(now.members.len()) {
            let members = [before, now].map(|node| node.members.get(position));
            let (was, is) = match members {
                [Some(was), Some(is)] if share_a_name(was, is) => (was, is),
                _ => {
                    let word = if now.kind == Kind::Enum { "variant" } else { "field" };
                    let place = format!("{word} {position} of `{name}{}`", path(new, &pairs, at));
                    let [was, is] = members.map(describe);
                    return Err(changed(place, was, is));
                }
            };
            steps += 1 + was.names.len() / 64;
            if steps > MOST_STEPS {
                return Err(ShapeError::Malformed);
            }
            if seen.insert((was.of, is.of)) {
                pairs.push(Pair { old: was.of, new: is.of, parent: Some((at, position)) });
            }
        }
    }
    Ok(())
}

/// An alias says that a field or variant is the one that had that name.
fn share_a_name(old: &Member, new: &Member) -> bool {
    old.names.split(ALIAS).any(|old| new.names.split(ALIAS).any(|new| old == new))
}

fn describe(member: Option<&Member>) -> String {
    member.map_or_else(|| "absent".to_owned(), |member| format!("`{}`", member.names))
}

/// The path from the root to a pair, such as `.items[]::Sword.edge`.
fn path(new: &TypeGraph, pairs: &[Pair], mut at: usize) -> String {
    let mut steps = Vec::new();
    while let Some((parent, position)) = pairs[at].parent {
        let node = new.node(pairs[parent].new).expect("it has members");
        let names = &node.members[position].names;
        steps.push(match node.kind {
            Kind::Option => "?".to_owned(),
            Kind::Sequence => "[]".to_owned(),
            Kind::Map => ["[key]", "[value]"][position].to_owned(),
            Kind::Tuple | Kind::Newtype => format!(".{position}"),
            Kind::Struct => format!(".{names}"),
            Kind::Enum => format!("::{names}"),
        });
        at = parent;
    }
    steps.into_iter().rev().collect()
}
