//! Random calls on a world, against a map that does the same in the plainest way.
//!
//! `ECS_MODEL_CASES` and `ECS_MODEL_SEED` make the run longer or different.

mod check;
mod followers;
mod kept;
mod links;
mod modded;
mod ops;
mod rollback;
mod unloading;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ecs_query::{Eid, Kept, Registry, World};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::probe::{Probe, Red, Wide, alive_with_archives};
use followers::Followers;
use ops::{Op, VERBS};
use rollback::{Mark, Sprite, Stamps};
use unloading::{File, Shelter};

/// What an entity has. `plain` is its `u32`, which is tracked.
#[derive(Clone, Debug, Default, PartialEq)]
struct Record {
    plain: Option<u32>,
    wide: Option<u32>,
    probe: bool,
    red: bool,
    despawning: bool,
    added: bool,
    changed: bool,
    /// A bit for each of the groups.
    groups: u8,
    /// Differs between all the times that an entity gained a `u32`.
    life: u64,
    writes: u32,
    /// The group that its `u32` has put it in, and whether the next update looks at that again.
    cell: Option<u32>,
    is_due: bool,
    owner: Option<Eid>,
    aim: Option<Eid>,
    modded: modded::Modded,
    /// A rollback leaves it alone.
    sprite: Option<u32>,
    stamps: Stamps,
}

const GROUPS: u32 = 4;

#[derive(Clone, Default)]
struct Model {
    live: BTreeMap<Eid, Record>,
    away: BTreeMap<Eid, Record>,
    files: Vec<File>,
    /// Those of `away` that are in the archive, each with whether it left by an eviction.
    archived: BTreeMap<Eid, bool>,
    spawned: u64,
}

impl Model {
    fn probes(&self) -> usize {
        self.live.values().map(|r| usize::from(r.wide.is_some()) + usize::from(r.probe)).sum()
    }
}

struct Run {
    world: World,
    model: Model,
    checkpoint: Option<(World, Model)>,
    marks: Vec<Mark>,
    registry: Arc<Registry>,
    shelter: Option<Shelter>,
    /// What one kind of write goes through.
    writer: Kept<&'static mut u32>,
    /// A run without them has no relations either, since such a world takes other routes.
    followers: Option<Followers>,
}

impl Run {
    fn new(is_followed: bool) -> Run {
        let (mut world, mut registry) = (World::new(), Registry::new());
        world.track::<u32>();
        registry.saved::<u32>("plain", 1).saved::<Wide>("wide", 1).saved::<Probe>("probe", 1);
        registry.cloned::<u32>().cloned::<Wide>().cloned::<Probe>().tag::<Red>("red");
        registry.saved_relation::<links::OwnedBy>("owner").saved_relation::<links::AimsAt>("aim");
        registry.saved::<Sprite>("sprite", 1).cloned::<Sprite>().not_rolled_back::<Sprite>();
        modded::define(&mut registry);
        let (writer, mut followers) =
            (Kept::new().with::<Red>(), is_followed.then(Followers::default));
        followers.iter_mut().for_each(|followers| followers.attach(&mut world));
        let ((model, checkpoint, marks, shelter), registry) =
            (Default::default(), Arc::new(registry));
        Run { world, model, checkpoint, marks, registry, shelter, writer, followers }
    }
}

thread_local! {
    /// The rare states that the runs have been in. The test is worth little unless they reach them
    /// all.
    static REACHED: RefCell<BTreeSet<&'static str>> = RefCell::default();
}

fn reach(state: &'static str) {
    REACHED.with_borrow_mut(|reached| reached.insert(state));
}

fn op() -> impl Strategy<Value = Op> {
    let big = if cfg!(miri) { 100 } else { 12_000usize };
    let reach = prop_oneof![1..40usize, 1..big / 6, 1..big];
    let stride = prop_oneof![3 => Just(1), 2 => 2..5usize, 1 => 5..30usize, 1 => 30..300usize];
    let fuse = prop_oneof![3 => Just(0), 1 => 1..40usize];
    let from = prop_oneof![Just(0.0), 0.0..1.0];
    (prop::sample::select(VERBS), from, reach, stride, any::<u32>(), fuse).prop_map(
        |(verb, from, reach, stride, bits, fuse)| Op { verb, from, reach, stride, bits, fuse },
    )
}

#[test]
fn world_agrees_with_a_plain_model() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let config = ProptestConfig {
        cases: setting("ECS_MODEL_CASES", if cfg!(miri) { 1 } else { 250 }) as u32,
        rng_seed: RngSeed::Fixed(setting("ECS_MODEL_SEED", 1u64)),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(op(), 1..80), |ops| {
        let (mut run, baseline) = (Run::new(ops[0].bits % 3 != 0), alive_with_archives());
        let mut versions = run.world.versions();
        let (mut keepers, mut mirrors) = (kept::Keepers::new(&ops[0]), modded::Mirrors::new());
        for op in ops.into_iter().flat_map(Op::steps) {
            let before = run.world.census::<u32>().0;
            let has_panicked = run.apply(&op);
            let hook_panicked = followers::HOOK_PANICKED.take();
            run.world.check_invariants();
            check::versions(&run.world, &mut versions);
            check::everything(&run.world, &run.model, &op);
            if let Some(followers) = &mut run.followers {
                followers.check(&run.world, &run.model, &op);
                links::check(&run.world, &run.model, &op);
            }
            keepers.check(&run.world, &run.model, &op);
            mirrors.check(
                &run.world,
                &run.model,
                &op,
                run.followers.as_ref().map(|own| &own.labels),
            );
            if let Some((world, model)) = run.checkpoint.as_ref().filter(|_| op.bits % 13 == 0) {
                keepers.check(world, model, &op);
                links::check(world, model, &op);
            }
            let spare = run.checkpoint.as_ref().map_or(0, |(_, model)| model.probes());
            let spare = spare + run.marks.iter().map(Mark::probes).sum::<usize>();
            let is_exact = run.shelter.as_mut().is_none_or(Shelter::settle)
                && run.world.memory().checkpoints == 0;
            let (found, least) = (alive_with_archives() - baseline, run.model.probes() + spare);
            assert!(found == least || found > least && !is_exact, "{found} alive after {op:?}");

            let ([sparse, packed, spread], gaps) = run.world.census::<u32>();
            let is_insert = op.verb == ops::Verb::Insert;
            let states = [
                ("sparse block", sparse > 0),
                ("packed block", packed > 0),
                ("spread block", spread > 0),
                ("slab", spread > 9),
                ("block split", is_insert && sparse < before[0] && packed > before[1]),
                ("half-finished rearrange", gaps > 0),
                ("rearrange around unloaded entities", gaps > 0 && run.world.unloaded_len() > 0),
                ("panic", has_panicked),
                ("panic in a hook", hook_panicked),
            ];
            states.into_iter().filter(|state| state.1).for_each(|state| reach(state.0));
        }
        drop(run);
        prop_assert_eq!(alive_with_archives(), baseline);
        Ok(())
    });
    outcome.unwrap();
    let reached = REACHED.take();
    assert!(
        cfg!(miri) || reached.len() == 27 + usize::from(cfg!(feature = "text")),
        "reached only {reached:?}"
    );
}
