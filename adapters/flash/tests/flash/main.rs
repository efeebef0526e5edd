//! The flash adapter, on a fake chip that enforces NOR flash's rules and loses power.

mod chips;
mod conformance;
mod damage;
mod device;
mod drivers;
mod fake;
mod forms;
mod lender;
mod lending;
mod power_cuts;
mod provisioning;
mod repair;
mod sleep;
mod till;
mod updates;
mod wear;
mod wrong_time;
