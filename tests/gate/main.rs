//! Tests that need nothing but this crate.

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod challenges;
mod commands;
mod configuration;
mod emails;
mod faults;
mod geo;
mod hostile;
mod identity;
mod layer;
mod page_rules;
mod proxy;
mod reload;
mod robots;
mod rules;
mod signatures;
mod sites;
mod tls;
mod transparency;
mod trap;
