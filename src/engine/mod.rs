//! The pure core: no I/O, no runtime, no clock. The caller does any waiting between its steps.
//!
//! Each room uses only those to its right:
//!
//! `decide > visit > policy > visitors > shield > challenge > verify > robots > limit > agent > request > published > net > text > trace > reference > time`

pub mod agent;
pub mod challenge;
pub mod decide;
pub mod limit;
pub mod net;
pub mod policy;
pub mod published;
pub mod reference;
pub mod request;
pub mod robots;
pub mod shield;
pub mod text;
pub mod time;
pub mod trace;
pub mod verify;
pub mod visit;
pub mod visitors;
