//! Tests of this crate's programs. They share one binary, so that it is linked only once.

mod command;
mod large;
mod suite;
mod traces;

// `ecs-bench` has no test harness. These of its modules use no engine, and their unit tests run here.
#[allow(dead_code, reason = "the program uses the rest")]
#[path = "../../src/bin/ecs-bench"]
mod program {
    pub(crate) mod data;
    pub(crate) mod plan;

    mod workloads {
        mod linked;

        mod wander {
            mod game;
            mod grid;
            mod model;
        }
    }
}

use program::{data, plan};
