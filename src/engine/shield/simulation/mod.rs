//! Sites, people and swarms on a fake clock. Each scenario is played with several seeds.

mod clients;
mod scenarios;
mod site;
mod world;
