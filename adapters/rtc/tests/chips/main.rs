//! The drivers, on buses with a chip's registers behind them.

mod dallas;
mod model;
mod modelled;
