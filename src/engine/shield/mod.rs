//! The shield: the last step before the site, which keeps it up for people during a swarm.
//!
//! It learns what URLs cost (`costs`), notices when the site falls behind (`load`), remembers who
//! came back (`visitors`), judges strangers by their kind (`groups`), challenges those that do not
//! (`ladder`) and orders what must wait (`queue`). `admission` puts them together.

mod admission;
mod average;
mod costs;
mod groups;
mod ladder;
mod load;
mod queue;
mod shared;
#[cfg(test)]
mod simulation;
mod table;
mod visitors;
mod words;

pub use self::admission::{
    Arrival, InSiege, Measurement, Privilege, Shield, Status, StoredShield, Ticket,
};
pub use self::groups::{GroupId, Kind};
pub use self::load::Upload;
pub use self::shared::SharedShield;
pub use self::table::{Entry, Table};
pub use self::visitors::{Holder, Standing, StoredVisitors, Visitors};
pub use self::words::UrlWords;
