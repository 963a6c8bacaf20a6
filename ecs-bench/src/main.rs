fn main() -> std::process::ExitCode {
    ecs_bench::cli(ecs_bench::engines::all())
}
