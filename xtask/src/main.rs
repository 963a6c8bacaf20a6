//! The project's tasks. It has one small dependency, so that it starts quickly.

mod build_cost;
mod checks;
mod compat;
mod cross;
mod dist;
mod layers;
mod lua;
mod many_queries;
mod shell;

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use shell::{Outcome, cargo, run};

const USAGE: &str = "\
usage: cargo xtask TASK

  bench [FLAGS]          run the workloads with the peers; --help lists the flags
  bench --micro [FLAGS]  run the criterion benches
  build-cost             time and size the build of 50 queries: here, in the last release, in hecs
  charts [FILE.json...]  redraw docs/charts and print the tables, from a new run or from files
  ci                     every check but `cargo test --workspace`
  compat                 run the examples and tests of each release against today's crates
  cross [TARGET]         run tests on Windows, wasm32, i686, s390x and aarch64, and type-check for macOS
  dist-check             build a game and the Lua module from the packages, and from a git URL
  fuzz [SECONDS]         fuzz the varint decoder and each loader for 600 s (nightly, cargo-fuzz)
  layers                 check the order of ecs-query's modules, and which files use `unsafe`
  lint                   run rustfmt, the type check, clippy and rustdoc, with each set of features
  lua build              build the Lua module, as target/lua/ecs.so
  lua check              run the module's scripts in the machine's Lua 5.4
  lua bench              time the module there, beside the figures of luaecs
  model [CASES [SEED]]   run the stateful test at length, 5000 cases by default
  model --large [CALLS [SEED]]
                         run it in one world of a million entities, 200 calls by default
  replay FILE...         replay conformance traces
  sanitize               run the tests under AddressSanitizer and ThreadSanitizer (nightly)
  suite [FLAGS]          run the small workloads with the peers, in Cargo's default release settings
  suite --native [FLAGS] the same, with everything built for this processor";

/// Runs a program of the benchmark crate, and passes on its exit code.
fn bench_program(name: &str, features: &str, args: &[OsString]) -> Outcome<ExitCode> {
    pass_on(cargo(&format!("run --profile bench -p ecs-bench --bin {name} {features}")), args)
}

fn suite(args: &[OsString]) -> Outcome<ExitCode> {
    let mut command = cargo("run --profile suite -p ecs-bench --bin suite --features peers");
    let (native, args): (Vec<_>, Vec<_>) = args.iter().cloned().partition(|arg| arg == "--native");
    if !native.is_empty() {
        // Other flags rebuild everything, so they get their own folder. flecs is written in C.
        command.arg("--target-dir").arg(shell::root().join("target/native"));
        for (name, flag) in [("RUSTFLAGS", "-C target-cpu=native"), ("CFLAGS", "-march=native")] {
            let given = std::env::var(name).unwrap_or_default();
            command.env(name, format!("{given} {flag}").trim_start());
        }
    }
    pass_on(command, &args)
}

/// Completes a `cargo run` with the user's arguments, and gives the program's exit code.
fn pass_on(mut command: Command, args: &[OsString]) -> Outcome<ExitCode> {
    // Paths among the arguments are relative to where the user is.
    command.arg("--manifest-path").arg(shell::root().join("Cargo.toml"));
    let status = command.current_dir(std::env::current_dir()?).arg("--").args(args).status()?;
    Ok(ExitCode::from(status.code().map_or(1, |code| code as u8)))
}

fn charts(args: &[OsString]) -> Outcome<ExitCode> {
    let mut args = args.to_vec();
    if args.is_empty() {
        std::fs::create_dir_all(shell::root().join("target"))?;
        for (file, flags) in
            [("bench", "--huge"), ("sizes", "--workload frame_by_size --repeats 3")]
        {
            let path = shell::root().join(format!("target/{file}.json"));
            let mut bench = cargo(&format!(
                "run --profile bench -p ecs-bench --features peers -- --json {flags}"
            ));
            run(bench.stdout(std::fs::File::create(&path)?))?;
            args.push(path.into());
        }
    }
    args.insert(0, shell::root().join("docs/charts").into());
    bench_program("charts", "--features peers", &args)
}

fn number(arg: Option<&OsString>, default: u32) -> Outcome<u32> {
    let parse = |arg: &OsString| arg.to_str()?.parse().ok().filter(|&number| number > 0);
    arg.map_or(Ok(default), |arg| {
        parse(arg).ok_or(format!("{arg:?} is not a positive number").into())
    })
}

fn task(name: &str, args: &[OsString]) -> Outcome<ExitCode> {
    match (name, args.len()) {
        ("bench", _) if args.contains(&"--micro".into()) => {
            let flags = args.iter().filter(|&arg| arg != "--micro");
            let benches = "--bench core --bench eid --bench group --bench query";
            run(cargo(&format!("bench -p ecs-bench {benches} --")).args(flags))?;
        }
        ("bench", _) => return bench_program("ecs-bench", "--features peers", args),
        ("charts", _) => return charts(args),
        ("replay", _) => return bench_program("replay", "", args),
        ("suite", _) => return suite(args),
        ("build-cost", 0) => build_cost::measure()?,
        ("ci", 0) => checks::ci()?,
        ("compat", 0) => compat::check()?,
        ("cross", ..=1) => {
            cross::check(&args.first().cloned().unwrap_or_default().to_string_lossy())?
        }
        ("dist-check", 0) => dist::check()?,
        ("fuzz", ..=1) => checks::fuzz(number(args.first(), 600)?)?,
        ("layers", 0) => layers::check()?,
        ("lint", 0) => checks::lint()?,
        ("lua", 1) if args[0] == "build" => lua::build()?,
        ("lua", 1) if args[0] == "check" => lua::check()?,
        ("lua", 1) if args[0] == "bench" => lua::bench()?,
        ("model", 1..=3) if args[0] == "--large" => {
            checks::model("--ignored", number(args.get(1), 200)?, number(args.get(2), 2)?)?
        }
        ("model", ..=2) => checks::model("", number(args.first(), 5000)?, number(args.get(1), 2)?)?,
        ("sanitize", 0) => checks::sanitize()?,
        ("help" | "--help" | "-h", _) => println!("{USAGE}"),
        _ => {
            eprintln!("{USAGE}");
            return Ok(ExitCode::from(2));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    let name = args.next().unwrap_or_default();
    task(&name.to_string_lossy(), &args.collect::<Vec<_>>()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
