//! Copies a folder to a node, and results back, over any byte stream.
//!
//! A sync takes two round trips, and the gateway keeps nothing between syncs. It sends a sum for each bucket of paths.
//! The node says what it holds in the buckets that differ, and the gateway sends the difference. The node puts that in
//! place once all of it has come.
//!
//! Everything here blocks, and can hang on a mount. A [`Pulse`] lets another thread watch it, and give it up.
//!
//! This crate is internal, and may change in any release.

mod fetch;
mod index;
mod mirror;
mod offer;
mod pulse;
mod push;
mod scan;
mod serve;
mod stamp;
mod store;
#[cfg(test)]
mod tests;
mod tracked;
mod tree;
mod wire;

pub use fetch::{Fetched, fetch};
pub use index::{MAX_INDEX_BYTES, read_start, walk_index};
pub use pulse::Pulse;
pub use push::{Pushed, push};
pub use serve::serve;
pub use store::{Store, place_of};
pub use wire::Names;
