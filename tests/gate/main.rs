//! Tests that need nothing but this crate.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod configuration;
mod geo;
mod hostile;
mod identity;
mod layer;
mod proxy;
mod reload;
mod robots;
mod rules;
mod signatures;
