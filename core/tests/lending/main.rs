//! Lending stock to devices: the messages, the rules, and every order in which they can meet.

mod messages;
mod model;
mod rules;
