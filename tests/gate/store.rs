//! The store contract on memory. `tests/real` runs it on Redis and Valkey.

use crate::support::store::{contract, instance};

#[tokio::test]
async fn memory_keeps_the_contract() {
    contract([&instance("").await; 2]).await;
}
