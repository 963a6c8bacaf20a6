//! Runs the fixtures and a short model test on other processors and systems, under emulators.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::shell::{Outcome, cargo, command, read, root, run};

pub(crate) const WASM: &str = "wasm32-unknown-unknown";
const WINDOWS: &str = "x86_64-pc-windows-gnu";
const MACOS: &str = "aarch64-apple-darwin";

const MINGW: &str = "x86_64-w64-mingw32-gcc";
/// Debian's `wine64` is on no path.
const WINES: [&str; 3] = ["wine64", "/usr/lib/wine/wine64", "wine"];

/// Wine 8 lacks the library from which Rust's standard one takes random numbers.
const BCRYPT_PRIMITIVES: &str = "\
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE out, SIZE_T len) { return SystemFunction036(out, len); }
";

/// Each with qemu's name for its processor. Between them they have 32-bit pointers, the other byte
/// order and an unsigned `c_char`.
const LINUXES: [(&str, &str); 3] = [("i686", "i386"), ("s390x", "s390x"), ("aarch64", "aarch64")];

/// Cargo's words for the tests of `ecs-query`, and for all those of `ecs-codec`.
const QUERY: &str = "-p ecs-query -p ecs-tests --features archive,text";
const CODEC: &str = "-p ecs-codec --all-features --tests";

/// How many short runs the model test makes, beside its long one.
const MODEL_CASES: &str = "20";

fn rustc_path(request: &str, below: &str) -> bool {
    read(&mut command("rustc", request)).is_some_and(|path| Path::new(&path).join(below).exists())
}

/// Whether the standard library of a target is installed.
pub(crate) fn has_std(target: &str) -> bool {
    rustc_path(&format!("--print target-libdir --target {target}"), "")
}

fn runs(program: &str) -> bool {
    read(&mut command(program, "--version")).is_some()
}

/// What this machine lacks for a target that needs these programs.
fn lacks(target: &str, programs: &[&str]) -> Vec<String> {
    let mut missing: Vec<_> =
        programs.iter().filter(|own| !runs(own)).map(|&own| own.into()).collect();
    if !has_std(target) && !rustc_path("--print sysroot", "lib/rustlib/src/rust/library") {
        missing.push("its standard library or rust-src".into());
    }
    missing
}

/// A command of cargo for a target. It builds the standard library if it must.
fn cargo_for(target: &str, words: &str) -> Command {
    let mut cargo = cargo(&format!("{words} --target {target} --target-dir target/cross"));
    if !has_std(target) {
        let crates = if target == WASM { "std,panic_abort" } else { "std" };
        cargo.arg(format!("-Zbuild-std={crates}")).env("RUSTC_BOOTSTRAP", "1");
    }
    cargo
}

/// `cargo test` for a target, whose programs `runner` starts.
fn test(target: &str, runner: &[&str]) -> Command {
    let mut test = cargo_for(target, "test");
    test.arg("--config").arg(format!("target.{target}.runner = {runner:?}"));
    test.env("ECS_MODEL_CASES", MODEL_CASES);
    test
}

/// The fixtures reach `ecs-codec`, whose own tests may use what wasm32 lacks.
fn on_wasm() -> Outcome {
    let script = root().join("xtask/run-wasm.mjs");
    let mut test = test(WASM, &["node", &script.to_string_lossy()]);
    run(test.args(format!("{QUERY} --no-default-features --test formats --test model").split(' ')))
}

fn on_linux(target: &str, prefix: &str, qemu: &str) -> Outcome {
    let tests = [
        &format!("{QUERY} --test formats --test model"),
        &format!("{QUERY} --test archive -- a_format_2_archive_opens_whole"),
        CODEC,
    ];
    tests.into_iter().try_for_each(|tests| {
        // The loader would otherwise prefer this machine's own 32-bit libraries, and hang with them.
        let libraries = format!("LD_LIBRARY_PATH=/usr/{prefix}/lib");
        let mut test = test(target, &[qemu, "-L", &format!("/usr/{prefix}"), "-E", &libraries]);
        test.arg("--config").arg(format!("target.{target}.linker = '{prefix}-gcc'"));
        test.env(format!("CC_{target}"), format!("{prefix}-gcc"));
        run(test.args(tests.split(' ')))
    })
}

/// Runs all of the tests of the archive, of files and of the model, and those of the codec and the Lua module.
fn on_windows(wine: &str) -> Outcome {
    let folder = root().join("target/cross/wine");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("random.c"), BCRYPT_PRIMITIVES)?;
    run(command(MINGW, "-shared random.c -o bcryptprimitives.dll -ladvapi32").current_dir(&folder))?;
    let both = format!("{QUERY} -p ecs-lua");
    [
        &format!(
            "{both} --no-fail-fast --test formats --test model --test archive --test embedded"
        ),
        &format!("{both} --test world -- save::"),
        CODEC,
    ]
    .into_iter()
    .try_for_each(|tests| {
        let mut test = test(WINDOWS, &[wine]);
        test.env("WINEPREFIX", folder.join("prefix")).env("WINEPATH", &folder);
        test.env("WINEDEBUG", "-all").env_remove("ECS_MODEL_CASES");
        run(test.args(tests.split(' ')))
    })
}

/// Nothing here can run a program for macOS, or compile SQLite for it. So it is told to link one.
fn check_for_macos() -> Outcome {
    let mut check = cargo_for(MACOS, "check -p ecs-codec -p ecs-query --features archive,text");
    run(check.env("LIBSQLITE3_SYS_USE_PKG_CONFIG", "1").env("SQLITE3_LIB_DIR", "/usr/lib"))
}

/// Takes the targets whose names have `filter` in them.
pub(crate) fn check(filter: &str) -> Outcome {
    let (mut lines, mut has_failed) = (Vec::new(), false);
    let mut attempt = |target: &str, programs: &[&str], tests: &dyn Fn() -> Outcome| {
        if !target.contains(filter) {
            return;
        }
        let missing = lacks(target, programs);
        let outcome = missing.is_empty().then(tests);
        has_failed |= matches!(outcome, Some(Err(_)));
        lines.push(match outcome {
            None => format!("NOT CHECKED: {target}, for lack of {}", missing.join(", ")),
            Some(Ok(())) if target == MACOS => format!("type-checked, and NOT RUN: {target}"),
            Some(Ok(())) => format!("passed: {target}"),
            Some(Err(error)) => format!("FAILED: {target}: {error}"),
        });
    };
    attempt(WASM, &["node", "clang"], &on_wasm);
    let wine = WINES.into_iter().find(|own| runs(own)).unwrap_or(WINES[0]);
    attempt(WINDOWS, &[MINGW, wine], &|| on_windows(wine));
    attempt(MACOS, &[], &check_for_macos);
    for (processor, emulated) in LINUXES {
        let target = format!("{processor}-unknown-linux-gnu");
        let (prefix, qemu) = (format!("{processor}-linux-gnu"), format!("qemu-{emulated}"));
        attempt(&target, &[&format!("{prefix}-gcc"), &qemu], &|| on_linux(&target, &prefix, &qemu));
    }
    if lines.is_empty() {
        return Err(format!("no target has {filter:?} in its name").into());
    }
    eprintln!("\n{}", lines.join("\n"));
    if has_failed { Err("a target has failed".into()) } else { Ok(()) }
}
