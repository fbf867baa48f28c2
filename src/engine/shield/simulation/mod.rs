//! Sites, people and swarms around the shield, on a fake clock. A seed decides a whole run.
//!
//! `scenarios > scenario > {audience, swarm} > people > world > {clients, score, site} > {chance, clock}`

mod audience;
mod chance;
mod clients;
mod clock;
mod people;
mod scenario;
mod scenarios;
mod score;
mod site;
mod swarm;
mod world;
