//! Tests that need nothing but this crate.

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod admin;
mod announce;
mod apps;
mod architecture;
mod capacity;
mod challenges;
mod choices;
mod closing;
mod commands;
mod conduct;
mod configuration;
mod connections;
mod cut;
mod data_dir;
mod emails;
mod faults;
mod finish;
mod geo;
mod handover;
mod hostile;
mod http2;
mod identity;
mod layer;
mod one_engine;
mod page_rules;
mod posing;
mod proxy;
mod reload;
mod replay;
mod robots;
mod rules;
mod runtimes;
mod shield;
mod signals;
mod signatures;
mod sites;
mod store;
mod tls;
mod transfers;
mod transparency;
mod trap;
