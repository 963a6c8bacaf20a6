//! Runs a benchmark program. A command line is split at its spaces.

use std::process::{Command, Output};

use serde_json::Value;

pub(crate) const LARGE: Program = Program(env!("CARGO_BIN_EXE_ecs-bench"));
pub(crate) const SUITE: Program = Program(env!("CARGO_BIN_EXE_suite"));

pub(crate) struct Program(&'static str);

impl Program {
    pub(crate) fn output(&self, line: &str) -> Output {
        Command::new(self.0).args(line.split_whitespace()).output().unwrap()
    }

    /// The stdout of a run that must succeed.
    pub(crate) fn lines(&self, line: &str) -> Vec<String> {
        let output = self.output(line);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
    }

    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.lines(line).concat()).unwrap()
    }

    pub(crate) fn assert_refuses(&self, lines: &[&str]) {
        for line in lines {
            let output = self.output(line);
            assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{line}");
        }
    }
}

/// The keys of an object, sorted.
pub(crate) fn keys(object: &Value) -> Vec<&str> {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}
