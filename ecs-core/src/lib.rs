//! 24-bit indexes, component pools, tag sets and order-keeping compaction.
