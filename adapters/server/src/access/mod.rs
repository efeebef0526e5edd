//! What a token may do, and what it may see. [`crate::auth`] finds out whose a request is.

mod identity;
mod keys;
mod operations;
mod roster;
mod routes;
mod token;
mod views;

pub use self::token::{NamedToken, Role};
pub(crate) use self::{
    identity::{Identity, Need, Rights},
    roster::Roster,
    routes::{need_of, no_route},
    views::list_within,
};
