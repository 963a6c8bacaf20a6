//! Building the Lua module as a shared library, and running it in a stock interpreter.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::shell::{Outcome, cargo, command, read, root, run};

const BENCH_RUNS: usize = 15;

/// What rustc needs to leave Lua's symbols to the program that loads the module.
pub(crate) const LINKING: &str = if cfg!(target_os = "macos") {
    "-C link-arg=-undefined -C link-arg=dynamic_lookup"
} else {
    ""
};

fn module_folder() -> PathBuf {
    root().join("target/lua")
}

pub(crate) fn build() -> Outcome {
    // With that feature nothing links Lua, so the library takes it from the program that loads it.
    // The `bench` profile has one unit too, but `cargo rustc` takes that name to ask for benchmarks.
    let mut build = cargo(
        "rustc -p ecs-lua --lib --release --crate-type cdylib --no-default-features \
         --config=profile.release.package.ecs-query.codegen-units=1 \
         --features mlua-sys/module --target-dir target -- -C strip=debuginfo",
    );
    run(build.args(LINKING.split_whitespace()))?;
    // A program that has the old file loaded goes on with that.
    let (module, new) = (module_folder().join("ecs.so"), module_folder().join("ecs.new"));
    fs::create_dir_all(module_folder())?;
    fs::copy(root().join(format!("target/release/{DLL_PREFIX}ecs_lua{DLL_SUFFIX}")), &new)?;
    fs::rename(new, &module)?;
    eprintln!("wrote {}", module.display());
    Ok(())
}

/// The name of the machine's Lua 5.4.
pub(crate) fn interpreter() -> Outcome<&'static str> {
    let is_right = |name: &&str| {
        read(&mut command(name, "-v")).is_some_and(|says| says.starts_with("Lua 5.4"))
    };
    Ok(["lua5.4", "lua54", "lua"].into_iter().find(is_right).ok_or("no Lua 5.4 is installed")?)
}

/// Runs a script that can find no module but that in `folder`, and gives what it prints.
fn output_of(lua: &str, folder: &Path, script: &Path) -> Outcome<String> {
    let mut command = Command::new(lua);
    command.args(["-E", "-e", "package.path, package.cpath = '', './?.so'"]).arg(script);
    let output = command.current_dir(folder).output()?;
    if !output.status.success() {
        let says = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{} failed with {}: {says}", script.display(), output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn scripts(folder: &str) -> Outcome<Vec<PathBuf>> {
    let entries = root().join("ecs-query/lua/tests").join(folder).read_dir()?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Outcome<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "lua"));
    paths.sort();
    if paths.is_empty() { Err(format!("there is no script in {folder}").into()) } else { Ok(paths) }
}

/// Checks that the `ecs.so` in `folder` prints what luaecs does.
pub(crate) fn conform(lua: &str, folder: &Path) -> Outcome {
    for script in scripts("conformance")? {
        let (printed, expected) = (output_of(lua, folder, &script)?, script.with_extension("out"));
        if printed != fs::read_to_string(&expected)? {
            return Err(format!("this is not {}:\n{printed}", expected.display()).into());
        }
        eprintln!("ok {}", script.display());
    }
    Ok(())
}

pub(crate) fn check() -> Outcome {
    let lua = interpreter()?;
    build()?;
    conform(lua, &module_folder())?;
    for script in scripts("scripts")? {
        output_of(lua, &module_folder(), &script)?;
        eprintln!("ok {}", script.display());
    }
    Ok(())
}

/// The name and the number on each line that is no comment.
fn figures(text: &str) -> Outcome<Vec<(&str, f64)>> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let split = lines.map(|line| line.split_once(' ').ok_or(format!("{line:?} has no figure")));
    split
        .map(|row| Ok(row.map(|(name, figure)| figure.parse().map(|figure| (name, figure)))??))
        .collect()
}

/// Prints each row's best time as a multiple of the best of `plain_lua`, which is how luaecs's are kept.
pub(crate) fn bench() -> Outcome {
    let (lua, folder) = (interpreter()?, root().join("ecs-query/lua/bench"));
    build()?;
    let theirs = fs::read_to_string(folder.join("luaecs.txt"))?;
    let runs = (0..BENCH_RUNS).map(|_| output_of(lua, &module_folder(), &folder.join("bench.lua")));
    let runs = runs.collect::<Outcome<Vec<_>>>()?;
    let runs = runs.iter().map(|run| figures(run)).collect::<Outcome<Vec<_>>>()?;

    println!(
        "| Row | Time | Here | luaecs | Ratio | Middle run | Worst run |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let best = |at: usize| runs.iter().map(|run| run[at].1).fold(f64::INFINITY, f64::min);
    let mut logarithms = Vec::new();
    for (at, (name, theirs)) in figures(&theirs)?.into_iter().enumerate().skip(1) {
        if runs.iter().any(|run| run.get(at).is_none_or(|row| row.0 != name)) {
            return Err(format!("the benchmark has no row {name} in that place").into());
        }
        let mut ratios: Vec<_> = runs.iter().map(|run| run[at].1 / run[0].1 / theirs).collect();
        ratios.sort_by(f64::total_cmp);
        let (ours, middle, worst) =
            (best(at) / best(0), ratios[BENCH_RUNS / 2], ratios[BENCH_RUNS - 1]);
        let (time, ratio) = (best(at) * 1e3, ours / theirs);
        println!(
            "| `{name}` | {time:.2} ms | {ours:.3} | {theirs:.2} | {ratio:.3} | {middle:.3} | {worst:.3} |"
        );
        logarithms.push(ratio.ln());
    }
    let mean = logarithms.iter().sum::<f64>() / logarithms.len() as f64;
    println!("| Geometric mean | | | | {:.3} | | |", mean.exp());
    Ok(())
}
