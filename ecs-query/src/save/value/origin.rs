//! What can be told of the code behind a value's serde calls.
//!
//! Serde does not say, so this goes by addresses and by the text of [`type_name`], which may change.
//! The tests of `trace.rs` notice if it does.

use std::any::type_name;
use std::hint::black_box;
use std::num::NonZeroU64;
use std::ptr;

use ecs_eid::Eid;

/// The type that does the work for one which only passes it on.
#[inline]
pub(super) fn innermost(mut name: &str) -> &str {
    loop {
        let unboxed = || name.strip_prefix("alloc::boxed::Box<")?.strip_suffix('>');
        match name.strip_prefix('&').or_else(unboxed) {
            Some(inner) => name = inner,
            None if name == type_name::<Eid>() => return type_name::<NonZeroU64>(),
            None => return name,
        }
    }
}

/// Whether the order of a sequence of this type is part of its value.
#[inline]
pub(super) fn is_list(name: &str) -> bool {
    let name = name.strip_prefix('&').unwrap_or(name);
    name.starts_with("alloc::vec::") || name.starts_with("alloc::collections::vec_deque::")
}

/// Whether a visitor is serde's own or derived. A derive for `remote` does not count, since
/// hand-written code calls it.
pub(super) fn is_serdes(visitor: &str) -> bool {
    let derive = visitor.split_once(">::deserialize::__Visitor").map(|(owner, _)| owner);
    derive
        .is_some_and(|owner| owner.contains("::_::<impl serde") && owner.contains("::Deserialize<"))
        || visitor.starts_with("serde_core::de::impls::")
        || visitor.starts_with("serde::de::impls::")
}

/// The frames of a value's `Serialize`. A derived one hands over its fields where they are, so what
/// lies in those frames was worked out by other code.
#[derive(Clone, Copy)]
pub(super) struct Stack {
    start: usize,
}

#[inline(never)]
fn stack_pointer() -> usize {
    let local = 0u8;
    ptr::from_ref(black_box(&local)).addr()
}

impl Stack {
    /// Runs `work` in frames that all lie past the start of its stack.
    #[inline(never)]
    pub(super) fn below<T>(work: impl FnOnce(Stack) -> T) -> T {
        #[inline(never)]
        fn run<T>(stack: Stack, work: impl FnOnce(Stack) -> T) -> T {
            work(stack)
        }
        let local = 0u8;
        let outcome = run(Stack { start: ptr::from_ref(&local).addr() }, work);
        black_box(&local);
        outcome
    }

    /// Whether `value` is a temporary. A collection hands its elements over as references, and
    /// those do not count.
    pub(super) fn has_temporary<T: ?Sized>(self, value: &T) -> bool {
        let (address, here) = (ptr::from_ref(value).cast::<u8>().addr(), stack_pointer());
        let frames = self.start.min(here)..self.start.max(here);
        frames.contains(&address) && !type_name::<T>().starts_with('&')
    }
}
