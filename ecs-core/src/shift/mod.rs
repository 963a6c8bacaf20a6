//! Opening indexes in the middle. Everything that is keyed by index must apply the same [`Shift`].

mod new_pages;
mod window;

pub use new_pages::NewPages;
pub(crate) use window::Move;
pub use window::Window;

/// New numbers for some indexes, in the same order, which leave room between them.
#[derive(Clone, Debug)]
pub struct Shift {
    /// Applied first. It supplies the holes that no window has nearby.
    pub new_pages: NewPages,
    /// Applied in turn.
    pub windows: Vec<Window>,
}
