//! Runs the fixtures and a short model test on other processors, under emulators.

use std::path::Path;
use std::process::Command;

use crate::shell::{Outcome, cargo, command, read, root, run};

pub(crate) const WASM: &str = "wasm32-unknown-unknown";

/// Each with qemu's name for its processor. Between them they have 32-bit pointers, the other byte
/// order and an unsigned `c_char`.
const LINUXES: [(&str, &str); 3] = [("i686", "i386"), ("s390x", "s390x"), ("aarch64", "aarch64")];

/// How many short runs the model test makes, beside its long one.
const MODEL_CASES: &str = "20";

fn rustc_path(request: &str, below: &str) -> bool {
    read(&mut command("rustc", request)).is_some_and(|path| Path::new(&path).join(below).exists())
}

/// Whether the standard library of a target is installed.
pub(crate) fn has_std(target: &str) -> bool {
    rustc_path(&format!("--print target-libdir --target {target}"), "")
}

/// What this machine lacks for a target that needs these programs.
fn lacks(target: &str, programs: &[&str]) -> Vec<String> {
    let is_missing = |program: &&&str| read(&mut command(program, "--version")).is_none();
    let mut missing: Vec<_> = programs.iter().filter(is_missing).map(|&own| own.into()).collect();
    if !has_std(target) && !rustc_path("--print sysroot", "lib/rustlib/src/rust/library") {
        missing.push("its standard library or rust-src".into());
    }
    missing
}

/// `cargo test` for a target, whose programs `runner` starts. It builds the standard library if it
/// must.
fn test(target: &str, runner: &[&str]) -> Command {
    let mut test = cargo(&format!("test -p ecs-query --target {target} --target-dir target/cross"));
    test.arg("--config").arg(format!("target.{target}.runner = {runner:?}"));
    if !has_std(target) {
        let crates = if target == WASM { "std,panic_abort" } else { "std" };
        test.arg(format!("-Zbuild-std={crates}")).env("RUSTC_BOOTSTRAP", "1");
    }
    test.env("ECS_MODEL_CASES", MODEL_CASES);
    test
}

fn on_wasm() -> Outcome {
    let script = root().join("xtask/run-wasm.mjs");
    let mut test = test(WASM, &["node", &script.to_string_lossy()]);
    run(test.args("--no-default-features --features text --test formats --test model".split(' ')))
}

fn on_linux(target: &str, prefix: &str, qemu: &str) -> Outcome {
    let tests = ["--test formats --test model", "--test archive -- a_format_2_archive_opens_whole"];
    tests.into_iter().try_for_each(|tests| {
        // The loader would otherwise prefer this machine's own 32-bit libraries, and hang with them.
        let libraries = format!("LD_LIBRARY_PATH=/usr/{prefix}/lib");
        let mut test = test(target, &[qemu, "-L", &format!("/usr/{prefix}"), "-E", &libraries]);
        test.arg("--config").arg(format!("target.{target}.linker = '{prefix}-gcc'"));
        test.env(format!("CC_{target}"), format!("{prefix}-gcc"));
        run(test.args(["--features", "archive,text"]).args(tests.split(' ')))
    })
}

pub(crate) fn check() -> Outcome {
    let (mut lines, mut has_failed) = (Vec::new(), false);
    let mut attempt = |target: &str, programs: &[&str], tests: &dyn Fn() -> Outcome| {
        let missing = lacks(target, programs);
        let outcome = missing.is_empty().then(tests);
        has_failed |= matches!(outcome, Some(Err(_)));
        lines.push(match outcome {
            None => format!("NOT CHECKED: {target}, for lack of {}", missing.join(", ")),
            Some(Ok(())) => format!("passed: {target}"),
            Some(Err(error)) => format!("FAILED: {target}: {error}"),
        });
    };
    attempt(WASM, &["node"], &on_wasm);
    for (processor, emulated) in LINUXES {
        let target = format!("{processor}-unknown-linux-gnu");
        let (prefix, qemu) = (format!("{processor}-linux-gnu"), format!("qemu-{emulated}"));
        attempt(&target, &[&format!("{prefix}-gcc"), &qemu], &|| on_linux(&target, &prefix, &qemu));
    }
    eprintln!("\n{}", lines.join("\n"));
    if has_failed { Err("a target has failed".into()) } else { Ok(()) }
}
