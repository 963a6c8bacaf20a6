//! The tests, which differ in how they choose their calls.
//!
//! `ECS_MODEL_CASES` makes them longer, and `ECS_MODEL_SEED` different.

use std::hash::Hasher;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fastrand::Rng;

use super::ops::{Op, Verb, verbs};
use super::pairs::Unmet;
use super::shelter::Kind;
use super::trial::Trial;

/// The probes on the threads of all archives have one count.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a test in a process of its own, where it need not wait for its `turn`. Gives `false` in that
/// process, and on targets that may be emulated, where a program cannot start itself.
#[cfg(not(target_family = "wasm"))]
fn has_passed_in_a_child(test: &str) -> bool {
    if cfg!(any(miri, not(target_arch = "x86_64"))) || std::env::var_os("ECS_TEST_CHILD").is_some()
    {
        return false;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", test]).env("ECS_TEST_CHILD", "1").output().unwrap();
    let says = [output.stdout, output.stderr].concat();
    let says = String::from_utf8_lossy(&says);
    assert!(output.status.success() && says.contains(" 1 passed"), "{says}");
    true
}

#[cfg(not(target_family = "wasm"))]
fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// A call that reaches at most `most` entities. The same seed gives the same one on any target.
fn draw(rng: &mut Rng, verbs: &[Verb], most: u32) -> Op {
    let verb = verbs[rng.u32(..verbs.len() as u32) as usize];
    let from = if rng.bool() { 0.0 } else { rng.f64() };
    let [reach, stride, fuse] = [
        &[1..40, 1..most / 6, 1..most][..],
        &[1..2, 1..2, 1..2, 2..5, 2..5, 5..30, 30..300],
        &[0..1, 0..1, 0..1, 1..40],
    ]
    .map(|ranges| {
        let range = ranges[rng.u32(..ranges.len() as u32) as usize].clone();
        rng.u32(range) as usize
    });
    Op { verb, from, reach, stride, bits: rng.u32(..), fuse }
}

/// One long run with every feature, in a world that is topped up to `size` live entities before
/// each call. `adjust` may change a call, and `look` sees the trial after it.
fn long_run(
    (seed, calls, size): (u32, u32, u32),
    (has_clusters, kind): (bool, Kind),
    adjust: impl Fn(Op) -> Op,
    mut look: impl FnMut(&Trial),
) -> Unmet {
    let (mut rng, mut unmet) = (Rng::with_seed(seed.into()), Unmet::all(has_clusters));
    let mut next = || draw(&mut rng, verbs(has_clusters), size);
    let mut trial = Trial::new(true, kind, &next());
    for _ in 0..calls {
        while let lack @ 1.. = (size as usize).saturating_sub(trial.run.world.len()) {
            let (verb, reach) = (Verb::Spawn, (lack + size as usize / 50).min(size as usize / 4));
            trial.step(&Op { verb, reach, fuse: 0, ..next() });
        }
        for op in next().steps() {
            trial.step_and_pair(&adjust(op), &mut unmet);
            look(&trial);
        }
    }
    trial.finish();
    unmet
}

/// A run without panics, threads or files, which wasm32 lacks. `cargo xtask cross` runs it there and on
/// other targets. A change to the calls of the model, or to the file format, changes the hash.
fn assert_portable_run(has_clusters: bool, hash: u64) {
    let (_turn, mut all) = (turn(), twox_hash::XxHash64::with_seed(0));
    // It clones no tree, which would change the hashes and add nothing about targets.
    let adjust = |op: Op| Op {
        fuse: 0,
        bits: op.bits & !(u32::from(op.verb == Verb::Duplicate) << 1),
        ..op
    };
    let unmet = long_run(
        (2, if cfg!(miri) { 5 } else { 600 }, 1500),
        (has_clusters, Kind::Plain),
        adjust,
        |trial| {
            let (world, registry, mut file) = (&trial.run.world, &trial.run.registry, Vec::new());
            assert_eq!(world.save(&mut file, registry).is_ok(), world.unloaded_len() == 0);
            all.write(&file);
            all.write(&world.checksum(registry).unwrap().value().to_le_bytes());
        },
    );
    assert!(cfg!(miri) || unmet.is_empty(), "{unmet:?}");
    assert!(cfg!(miri) || all.finish() == hash, "the saves hash to {:#x}", all.finish());
}

#[test]
fn one_run_meets_each_pair_of_features_and_saves_the_same_bytes_on_any_target() {
    assert_portable_run(false, 0xd2a3_4dc4_969e_9cac);
}

/// A change to the sizes of blocks changes this hash too.
#[test]
fn one_run_with_clusters_meets_each_pair_of_features_and_saves_the_same_bytes_on_any_target() {
    assert_portable_run(true, 0x8856_9a8d_39de_9174);
}

#[test]
#[cfg(not(target_family = "wasm"))]
#[ignore = "it takes many minutes: `cargo xtask model --large` runs it"]
fn a_world_of_a_million_agrees_with_the_model() {
    let (_turn, seed) = (turn(), setting("ECS_MODEL_SEED", 1));
    let (calls, mut sizes) = (setting("ECS_MODEL_CASES", 200), Vec::new());
    let unmet = long_run(
        (seed, calls, 1_000_000),
        (true, Kind::File),
        |op| op,
        |own| sizes.push(own.run.world.len()),
    );
    println!("{} steps, with up to {:?} entities; {unmet:?}", sizes.len(), sizes.iter().max());
}

#[test]
#[cfg(not(target_family = "wasm"))]
fn many_short_runs_agree_with_the_model() {
    assert_short_runs(false, 36);
}

#[test]
#[cfg(not(target_family = "wasm"))]
fn many_short_runs_with_clusters_agree_with_the_model() {
    if !has_passed_in_a_child("runs::many_short_runs_with_clusters_agree_with_the_model") {
        assert_short_runs(true, 46);
    }
}

/// Together the runs must reach so many rare `states`.
#[cfg(not(target_family = "wasm"))]
fn assert_short_runs(has_clusters: bool, states: usize) {
    use proptest::prelude::*;
    use proptest::test_runner::{RngSeed, TestRunner};

    /// Fewer are not expected to reach every rare state.
    const CASES: u32 = 250;

    let big = if cfg!(miri) { 100 } else { 12_000usize };
    let reach = prop_oneof![1..40usize, 1..big / 6, 1..big];
    let stride = prop_oneof![3 => Just(1), 2 => 2..5usize, 1 => 5..30usize, 1 => 30..300usize];
    let fuse = prop_oneof![3 => Just(0), 1 => 1..40usize];
    let from = prop_oneof![Just(0.0), 0.0..1.0];
    let op = (prop::sample::select(verbs(has_clusters)), from, reach, stride, any::<u32>(), fuse)
        .prop_map(|(verb, from, reach, stride, bits, fuse)| Op {
            verb,
            from,
            reach,
            stride,
            bits,
            fuse,
        });

    let (_turn, cases) = (turn(), setting("ECS_MODEL_CASES", if cfg!(miri) { 1 } else { CASES }));
    let rng_seed = RngSeed::Fixed(setting("ECS_MODEL_SEED", 1).into());
    let config = ProptestConfig { cases, rng_seed, failure_persistence: None, ..<_>::default() };
    let unmet = std::cell::RefCell::new(Unmet::all(has_clusters));
    super::REACHED.take();
    let outcome = TestRunner::new(config).run(&prop::collection::vec(op, 1..80), |ops| {
        let kind = if ops[0].bits >> 29 == 0 { Kind::File } else { Kind::Threaded };
        let mut trial = Trial::new(ops[0].bits % 3 != 0, kind, &ops[0]);
        // Most games declare their clusters first.
        let early = if has_clusters { ops[0].bits >> 20 & 3 } else { 0 };
        for op in ops.iter().take(early as usize) {
            trial.step(&Op { verb: Verb::Cluster, ..op.clone() });
        }
        for op in ops.into_iter().flat_map(Op::steps) {
            trial.step_and_pair(&op, &mut unmet.borrow_mut());
        }
        trial.finish();
        Ok(())
    });
    outcome.unwrap();
    if cases >= CASES {
        let reached = super::REACHED.take();
        assert_eq!(reached.len(), states, "reached only {reached:?}");
        assert!(unmet.borrow().is_empty(), "{unmet:?}");
    }
}
