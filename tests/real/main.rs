//! Tests against real servers and clients, which `.ci/run` installs.

#[path = "../support/mod.rs"]
mod support;

mod acme;
mod apps;
mod browser;
mod caches;
mod challenges;
mod conduct;
mod crawl;
mod dashboard;
mod dead_ends;
mod disk;
mod dns;
mod forward_auth;
mod gitea;
mod harvest;
mod posing;
mod programs;
mod provenance;
mod refusals;
mod shield;
mod state;
mod wordpress;
