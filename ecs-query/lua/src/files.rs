//! What Lua's `io` cannot do for a writer: replace a file atomically. The new contents go to a
//! *draft* beside the file, which is then renamed.
//!
//! The glue still opens every file through `io`, so that a game decides which files a script may
//! open.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ecs_query::raw::{link_chain, sync, sync_name, take_over};

use crate::boundary::{Call, native_path};
use crate::state::{Outcome, ScriptWorld, fault, take_integer};

/// The suffix of a draft. It is always the same, so that the next save replaces the draft of a
/// process that was killed.
const DRAFT: &str = ".ecs-new";

/// A file that a writer replaces, and the draft beside it.
struct Replacement {
    path: PathBuf,
    draft: PathBuf,
}

impl Replacement {
    /// `None` if the path is not a regular file, such as a device or a pipe.
    fn of(path: &[u8]) -> Option<Replacement> {
        let given = native_path(path)?;
        if fs::metadata(&given).is_ok_and(|old| !old.is_file()) {
            return None;
        }
        // These paths lead to a file that a descriptor has open. After a rename, the descriptor
        // would still refer to the old file.
        let is_descriptor = |path: &Path| path.starts_with("/dev/fd") || path.starts_with("/proc");
        let chain = link_chain(given).map(|path| (!is_descriptor(&path)).then_some(path));
        let path = chain.collect::<Option<Vec<_>>>()?.pop()?;
        let mut draft = path.clone().into_os_string();
        draft.push(DRAFT);
        Some(Replacement { path, draft: draft.into() })
    }

    fn take(call: &mut Call<'_>) -> Option<(Replacement, Vec<u8>)> {
        let arg = call.take();
        let given = call.bytes(arg)?;
        let target = Replacement::of(given)?;
        // Only the target of a link needs a new spelling, which on Windows may be in another
        // encoding.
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

impl ScriptWorld {
    /// `(descriptor)`: returns a path that leads to the descriptor.
    pub(crate) fn descriptor_path(&mut self, call: &mut Call<'_>) -> Outcome {
        let descriptor = take_integer(call, "a descriptor")?;
        if !cfg!(unix) {
            return Err(fault!(
                "this system has no path for the descriptor {descriptor}: give the file's own"
            ));
        }
        call.reply_bytes(format!("/dev/fd/{descriptor}").into_bytes());
        Ok(())
    }

    /// `(path)`: returns the path of the file's draft, or nothing if the file cannot be replaced.
    pub(crate) fn draft_path(&mut self, call: &mut Call<'_>) -> Outcome {
        if let Some((_, draft)) = Replacement::take(call) {
            call.reply_bytes(draft);
        }
        Ok(())
    }

    /// `(path)`: deletes the file's draft, and returns whether there was one.
    pub(crate) fn drop_draft(&mut self, call: &mut Call<'_>) -> Outcome {
        let was_there = Replacement::take(call)
            .is_some_and(|(target, _)| fs::remove_file(target.draft).is_ok());
        call.push_boolean(was_there);
        Ok(())
    }

    /// `(path)`: replaces the file with its draft. If that fails, it returns the reason, and the
    /// old file stays.
    pub(crate) fn finish_draft(&mut self, call: &mut Call<'_>) -> Outcome {
        let target = Replacement::take(call)
            .ok_or_else(|| io::Error::other("it is no longer a regular file"));
        if let Err(error) = target.and_then(|(target, _)| target.replace()) {
            call.reply_bytes(error.to_string().into_bytes());
        }
        Ok(())
    }
}
