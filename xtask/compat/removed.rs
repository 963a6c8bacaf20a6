
/// The calls that are gone, so that a released test program compiles. The tests that reach one are skipped.
pub mod removed {
    use std::path::Path;

    use ecs_query::{Eid, Registry, SaveError, World};

    type Outcome<T = usize> = Result<T, SaveError>;

    fn gone() -> ! {
        panic!("this call was removed with cell files")
    }

    pub trait CellFiles {
        fn unload_groups(&mut self, _: impl Sized, _: impl std::io::Write, _: &Registry) -> Outcome {
            gone()
        }

        fn unload_groups_to_path(&mut self, _: impl Sized, _: impl AsRef<Path>, _: &Registry) -> Outcome {
            gone()
        }

        fn reload(&mut self, _: impl std::io::Read, _: &Registry) -> Outcome {
            gone()
        }

        fn reload_from_path(&mut self, _: impl AsRef<Path>, _: &Registry) -> Outcome {
            gone()
        }

        fn rescue(&mut self, _: impl std::io::Read, _: &Registry) -> Outcome<Vec<Eid>> {
            gone()
        }
    }

    impl CellFiles for World {}
}
