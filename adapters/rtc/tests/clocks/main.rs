//! Whole seconds joined with ticks, in simulated time.

mod counting;
mod holdover;
mod plausibility;
mod world;
