//! Never-reused 64-bit entity ids in a sorted column.
