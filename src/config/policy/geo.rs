//! `[geo]`

use crate::config::input::{Source, Watched};
use crate::config::schema::Error;
use crate::engine::net::Geo;

#[cfg(not(feature = "geo"))]
pub fn compile(main: &Source, _: &mut Watched) -> Result<Geo, Error> {
    let lack = "this build cannot read .mmdb files\nturn on crawlgate's `geo` feature";
    main.keys
        .geo
        .databases
        .first()
        .map_or(Ok(Geo::default()), |file| Err(main.error(file.span(), lack)))
}

#[cfg(feature = "geo")]
pub fn compile(main: &Source, watched: &mut Watched) -> Result<Geo, Error> {
    let open = |file| {
        maxminddb::Reader::from_source(main.read(file, watched)?).map_err(|error| {
            main.error(
                file.span(),
                format!(
                    "this is no MaxMind-format database ({error})\nname an unpacked .mmdb file"
                ),
            )
        })
    };
    main.keys.geo.databases.iter().map(open).collect::<Result<_, _>>().map(Geo)
}
