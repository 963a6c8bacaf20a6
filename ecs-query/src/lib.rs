//! An entity-component library for large worlds, where a frame costs what is visible.
