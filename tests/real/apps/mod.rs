//! Each app that has a profile, really running, set up as `docs/recipes.md` says.

mod cgit;
mod gitea;
mod mediawiki;
pub mod recipes;
mod repository;
mod site;
mod wordpress;
