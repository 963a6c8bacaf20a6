//! Lints, and the tests that need special builds.

use std::fs::{self, File};
use std::io;
use std::process::Command;

use crate::cross::{self, WASM};
use crate::shell::{Outcome, cargo, command, read, root, run};
use crate::{compat, dist, layers, lua};

const LIBRARIES: &str =
    "-p ecs-codec -p ecs-core -p ecs-eid -p ecs-group -p ecs-query -p ecs-systems";
/// The packages with the examples of `ecs-query` and most of its tests. They have the same features.
const USERS: &str = "-p ecs-examples -p ecs-tests";
const FUZZ_TARGETS: [(&str, &[&str]); 2] =
    [("ecs-group", &["decode"]), ("ecs-query", &["load", "archive"])];

/// The sanitizers run beside the other checks, which often leave a core idle. Their output comes last.
pub(crate) fn ci() -> Outcome {
    if let Err(reason) = nightly() {
        eprintln!("NOT CHECKED: the sanitizers, since {reason}");
        return plain_checks();
    }
    fs::create_dir_all(root().join("target"))?;
    let path = root().join("target/sanitize.log");
    let log = File::create(&path)?;
    let mut sanitize = Command::new(std::env::current_exe()?);
    let mut sanitizers = sanitize.arg("sanitize").stdout(log.try_clone()?).stderr(log).spawn()?;
    let outcome = plain_checks();
    if let Err(error) = &outcome {
        eprintln!("error: {error}\nwaiting for the sanitizers");
    }
    let status = sanitizers.wait()?;
    io::copy(&mut File::open(path)?, &mut io::stderr())?;
    outcome?;
    if status.success() { Ok(()) } else { Err("a sanitizer has failed".into()) }
}

pub(crate) fn lint() -> Outcome {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("check --locked --workspace --all-targets"))?;
    run(&mut cargo("clippy --workspace --all-targets -- -D warnings"))?;
    run(&mut cargo("clippy --workspace --all-targets --all-features -- -D warnings"))?;
    for (owner, _) in FUZZ_TARGETS {
        let manifest = format!("--manifest-path {owner}/fuzz/Cargo.toml");
        run(&mut cargo(&format!("fmt {manifest} --check")))?;
        // Clippy links nothing, so this name of a ready libFuzzer only spares compiling its C++.
        let mut clippy = cargo(&format!("clippy {manifest} --target-dir target -- -D warnings"));
        run(clippy.env("CUSTOM_LIBFUZZER_PATH", "unused/libfuzzer.a"))?;
    }
    for scope in ["--workspace --all-features", &format!("{LIBRARIES} --no-default-features")] {
        run(cargo(&format!("doc --no-deps {scope}")).env("RUSTDOCFLAGS", "-D warnings"))?;
    }
    for features in ["", "rayon", "serde", "rayon,serde", "archive", "text"] {
        let only = format!("-p ecs-codec -p ecs-query {USERS} --no-default-features");
        run(&mut cargo(&format!(
            "clippy {only} --features={features} --all-targets -- -D warnings"
        )))?;
    }
    run(&mut cargo("clippy -p ecs-systems --no-default-features -- -D warnings"))?;
    Ok(())
}

fn plain_checks() -> Outcome {
    layers::check()?;
    lint()?;
    run(cargo("test --workspace --tests").env("ECS_PORTABLE", "1"))?;

    if cross::has_std(WASM) {
        let only = "-p ecs-query -p ecs-systems --no-default-features --features text";
        run(&mut cargo(&format!("build {only} --target {WASM}")))?;
    } else {
        eprintln!("NOT CHECKED: the build for {WASM}, whose standard library is not installed");
    }
    if compat::has_history() {
        compat::check()?;
    } else {
        eprintln!("NOT CHECKED: compatibility, since git history lacks a release");
    }
    dist::check()?;
    match lua::interpreter() {
        Ok(_) => lua::check()?,
        Err(reason) => {
            eprintln!("NOT CHECKED: the Lua module in a stock interpreter, since {reason}")
        }
    }
    Ok(())
}

/// The name of an installed nightly toolchain.
fn nightly() -> Outcome<String> {
    let installed = read(&mut command("rustup", "toolchain list")).unwrap_or_default();
    let name = installed.split_whitespace().find(|name| name.starts_with("nightly"));
    Ok(name.ok_or("no nightly toolchain is installed")?.to_owned())
}

fn nightly_cargo(words: &str) -> Outcome<Command> {
    Ok(command("rustup", &format!("run {} cargo {words}", nightly()?)))
}

pub(crate) fn sanitize() -> Outcome {
    let host = read(&mut command("rustc", "--print host-tuple")).ok_or("rustc does not run")?;
    let test = |sanitizer: &str, flags: &str, selection: &str, (variable, options)| {
        // In one folder, the two share their macros and build scripts.
        let place = format!("--target {host} --target-dir target/sanitize");
        let mut command = nightly_cargo(&format!(
            "test {place} --features ecs-query/archive,ecs-query/text {selection}"
        ))?;
        command.env("RUSTFLAGS", format!("-Zsanitizer={sanitizer} {flags}"));
        // The parallel tests take `TSAN_OPTIONS` to mean that they may leak a thread pool.
        run(command.env_remove("TSAN_OPTIONS").env::<&str, &str>(variable, options))
    };
    let suppressions = format!("suppressions={:?}", root().join("xtask/tsan.supp"));
    test(
        "address",
        "",
        &format!("{LIBRARIES} {USERS} -p ecs-lua --tests"),
        ("ASAN_OPTIONS", "detect_leaks=1"),
    )?;
    // These tests are short, so optimising the library for them would not pay.
    test(
        "thread",
        "-Cunsafe-allow-abi-mismatch=sanitizer",
        "--profile dev -p ecs-tests -p ecs-systems --test parallel -- --test-threads 1",
        ("TSAN_OPTIONS", &suppressions),
    )
}

/// Runs those of the stateful tests that `selection` chooses.
pub(crate) fn model(selection: &str, cases: u32, seed: u32) -> Outcome {
    let mut test = cargo("test -p ecs-query --features archive,text --test model -- --nocapture");
    test.args(selection.split_whitespace());
    run(test.env("ECS_MODEL_CASES", cases.to_string()).env("ECS_MODEL_SEED", seed.to_string()))
}

pub(crate) fn fuzz(seconds: u32) -> Outcome {
    let of_crate =
        |(owner, targets): (_, &'static [_])| targets.iter().map(move |name| (owner, name));
    FUZZ_TARGETS.into_iter().flat_map(of_crate).try_for_each(|(owner, target)| {
        let limits = format!("-max_total_time={seconds} -timeout=10 -malloc_limit_mb=64");
        run(nightly_cargo(&format!("fuzz run {target} -- {limits}"))?
            .current_dir(root().join(owner)))
    })
}
