//! What Lua's `io` cannot do for a writer: put a whole new file in the place of the old one.
//!
//! The glue still opens every file through `io`, so that a game decides which ones a script may have.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ecs_query::raw::{link_chain, sync, sync_name, take_over};

use crate::boundary::{Call, native_path};
use crate::state::{Outcome, State, fault, take_whole};

/// What follows the name of a file while the new one is written. It is always the same, so that the next
/// save replaces what a killed one has left.
const DRAFT: &str = ".ecs-new";

/// A file that a writer replaces, and the draft beside it.
struct Target {
    path: PathBuf,
    draft: PathBuf,
}

impl Target {
    /// `None` for what is no regular file, such as a device or a pipe.
    fn of(path: &[u8]) -> Option<Target> {
        let given = native_path(path)?;
        if fs::metadata(&given).is_ok_and(|old| !old.is_file()) {
            return None;
        }
        // These lead to a file that a descriptor has open, which a rename would part from it.
        let is_descriptor = |own: &Path| own.starts_with("/dev/fd") || own.starts_with("/proc");
        let chain = link_chain(given).map(|own| (!is_descriptor(&own)).then_some(own));
        let path = chain.collect::<Option<Vec<_>>>()?.pop()?;
        let mut draft = path.clone().into_os_string();
        draft.push(DRAFT);
        Some(Target { path, draft: draft.into() })
    }

    fn take(call: &mut Call<'_>) -> Option<(Target, Vec<u8>)> {
        let arg = call.take();
        let given = call.bytes(arg)?;
        let target = Target::of(given)?;
        // Only a link has to be spelt anew, which on Windows may be in another encoding.
        let draft = match native_path(given)? == target.path {
            true => [given, DRAFT.as_bytes()].concat(),
            false => target.draft.as_os_str().as_encoded_bytes().to_vec(),
        };
        Some((target, draft))
    }

    fn replace(&self) -> io::Result<()> {
        // Windows syncs only a file that is open for writing.
        let file = File::options().write(true).open(&self.draft)?;
        if let Ok(old) = fs::metadata(&self.path) {
            take_over(&file, &old)?;
        }
        sync(&file)?;
        fs::rename(&self.draft, &self.path)?;
        sync_name(&file, folder_of(&self.path));
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl State {
    /// `(descriptor)`: gives a path that leads to it.
    pub(crate) fn descriptor_path(&mut self, call: &mut Call<'_>) -> Outcome {
        let descriptor = take_whole(call, "a descriptor")?;
        if !cfg!(unix) {
            return Err(fault!(
                "this system has no path for the descriptor {descriptor}: give the file's own"
            ));
        }
        call.reply_bytes(format!("/dev/fd/{descriptor}").into_bytes());
        Ok(())
    }

    /// `(path)`: gives the path of its draft, or nothing if it cannot be replaced.
    pub(crate) fn draft_path(&mut self, call: &mut Call<'_>) -> Outcome {
        if let Some((_, draft)) = Target::take(call) {
            call.reply_bytes(draft);
        }
        Ok(())
    }

    /// `(path)`: deletes its draft, and gives whether there was one.
    pub(crate) fn drop_draft(&mut self, call: &mut Call<'_>) -> Outcome {
        let was_there = Target::take(call).is_some_and(|own| fs::remove_file(own.0.draft).is_ok());
        call.push_boolean(was_there);
        Ok(())
    }

    /// `(path)`: puts its draft in its place. It gives the reason if that fails, and the old file stays.
    pub(crate) fn finish_draft(&mut self, call: &mut Call<'_>) -> Outcome {
        let target =
            Target::take(call).ok_or_else(|| io::Error::other("it is no longer a regular file"));
        if let Err(error) = target.and_then(|own| own.0.replace()) {
            call.reply_bytes(error.to_string().into_bytes());
        }
        Ok(())
    }
}
