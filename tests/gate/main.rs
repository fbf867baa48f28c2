//! Tests that need nothing but this crate.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod configuration;
mod hostile;
mod layer;
mod proxy;
mod reload;
mod robots;
mod rules;
