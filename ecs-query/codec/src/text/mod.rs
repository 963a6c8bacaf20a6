//! Values in any serde format: reading them strictly, and predicting what a format does to them.

mod check;
mod dialect;
pub mod exact;
mod guard;
mod quirks;
mod state;
mod tape;

pub use check::{reads_back, reads_back_compact, reread, with_written_eids};
pub use dialect::Dialect;
pub use state::{Limits, ReadState};
pub use tape::Tape;
