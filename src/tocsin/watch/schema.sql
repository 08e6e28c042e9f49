-- Times are nanoseconds since 1970 in UTC. Those of readings and wind are as the sender gave them.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE sensors (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE readings (
    time INTEGER, sensor INTEGER, value REAL NOT NULL, PRIMARY KEY (time, sensor)
) WITHOUT ROWID;
CREATE TABLE wind (time INTEGER PRIMARY KEY, quantities TEXT NOT NULL);
CREATE TABLE checkpoint (judged INTEGER NOT NULL, engine BLOB NOT NULL);
CREATE TABLE events (
    id TEXT PRIMARY KEY,
    engine_id TEXT NOT NULL,  -- differs if late readings moved the alarm after it was raised
    open INTEGER NOT NULL,
    planned INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    detected INTEGER NOT NULL,
    rate_kg_h REAL,  -- of its sources on the site; NULL if unknown
    summary TEXT NOT NULL,
    rows TEXT NOT NULL,
    shown TEXT NOT NULL
);
CREATE INDEX events_by_stop ON events (stop);
CREATE INDEX open_events ON events (open) WHERE open;
CREATE TABLE warnings (
    issued INTEGER, place INTEGER, zone TEXT NOT NULL, time TEXT NOT NULL, issued_at TEXT NOT NULL,
    probability REAL, level TEXT, drivers TEXT, override TEXT, PRIMARY KEY (issued, place)
) WITHOUT ROWID;
CREATE TABLE alerts (
    id TEXT PRIMARY KEY,
    subject TEXT NOT NULL,
    open INTEGER NOT NULL,
    acknowledged INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    notice TEXT NOT NULL
);
CREATE UNIQUE INDEX open_alerts ON alerts (subject) WHERE open;
CREATE INDEX alerts_by_change ON alerts (changed);
CREATE TABLE messages (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    alert TEXT NOT NULL REFERENCES alerts ON DELETE CASCADE,
    body TEXT NOT NULL
);
CREATE INDEX messages_by_alert ON messages (alert);
CREATE TABLE outbox (
    channel TEXT,
    message INTEGER REFERENCES messages ON DELETE CASCADE,
    PRIMARY KEY (channel, message)
) WITHOUT ROWID;
CREATE TABLE notes (time INTEGER NOT NULL, about TEXT NOT NULL, action TEXT NOT NULL, note TEXT NOT NULL);
