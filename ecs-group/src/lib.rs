//! Sets of 64-bit ids stored as delta varints.
