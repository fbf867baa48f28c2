//! Stands in for `dns` in a build without it. Like a dead resolver, it neither proves nor disproves.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use crate::engine::verify::Reverse;

pub struct Dns;

impl Dns {
    pub fn new(_: Vec<SocketAddr>, _: bool) -> Arc<Self> {
        Arc::new(Self)
    }

    pub fn forget(&self) {}

    pub fn cached(&self, _: IpAddr) -> Option<Reverse> {
        Some(Reverse::Unknown("this build lacks the `dns` feature"))
    }

    pub async fn look_up(&self, _: IpAddr, _: &Arc<[String]>) {}
}
