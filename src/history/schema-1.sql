-- Times are seconds since the epoch. `topic` says what the labels a, b and c are.
CREATE TABLE totals (
    step INTEGER NOT NULL,
    time INTEGER NOT NULL,
    topic TEXT NOT NULL,
    a TEXT NOT NULL,
    b TEXT NOT NULL,
    c TEXT NOT NULL,
    requests INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    site_us INTEGER NOT NULL,
    stopped INTEGER NOT NULL,
    stopped_bytes INTEGER NOT NULL,
    verified INTEGER NOT NULL,
    impostor INTEGER NOT NULL,
    example TEXT NOT NULL,
    PRIMARY KEY (step, time, topic, a, b, c)
) WITHOUT ROWID;

CREATE TABLE sieges (start INTEGER PRIMARY KEY, until INTEGER NOT NULL, requests INTEGER NOT NULL);

-- `client` is the address, or the /64 of an IPv6 one. `entry` is a line of the JSON log.
CREATE TABLE decisions (
    reference INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    client TEXT,
    is_common INTEGER NOT NULL,
    entry TEXT NOT NULL
);
CREATE INDEX decisions_by_client ON decisions (client, time);
CREATE INDEX decisions_by_age ON decisions (is_common, time);
