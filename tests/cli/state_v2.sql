-- A state of format 2, which every later release must open. Never change this file: a new format
-- gets a dump of its own. The test replaces /HERE with its directory.
PRAGMA application_id = 1146573652;
PRAGMA user_version = 2;
BEGIN TRANSACTION;

CREATE TABLE files (path BLOB PRIMARY KEY, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                    size INTEGER NOT NULL, mtime INTEGER NOT NULL, hash TEXT) WITHOUT ROWID;
INSERT INTO files VALUES (CAST('/HERE/in/same' AS BLOB), 0, 0, 4, 1000000000000000000, NULL);
INSERT INTO files VALUES (CAST('/HERE/in/touched' AS BLOB), 0, 0, 4, 999999999000000000,
                          '9a4dea864648af82823c8c03e6dd2202');

CREATE TABLE paths (path BLOB NOT NULL, added INTEGER NOT NULL, has_baseline INTEGER NOT NULL);
INSERT INTO paths VALUES (CAST('/HERE/in' AS BLOB), 0, 1);
CREATE TABLE mounts (path BLOB NOT NULL);
CREATE TABLE segments (partial BLOB NOT NULL, final BLOB NOT NULL, length INTEGER NOT NULL);

CREATE TABLE counters (last_batch INTEGER NOT NULL, last_delivered INTEGER);
INSERT INTO counters VALUES (41, 1000000002000000000);

CREATE TABLE outputs (path BLOB PRIMARY KEY, source BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO outputs VALUES (CAST('/HERE/out/new' AS BLOB), CAST('/HERE/in/another' AS BLOB));

CREATE TABLE failures (path BLOB PRIMARY KEY, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                       size INTEGER NOT NULL, mtime INTEGER NOT NULL, event INTEGER NOT NULL,
                       below_at INTEGER NOT NULL, is_root INTEGER NOT NULL, source INTEGER NOT NULL,
                       time INTEGER NOT NULL, error BLOB NOT NULL, exit INTEGER,
                       attempts INTEGER NOT NULL, took INTEGER NOT NULL,
                       moved_to BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO failures VALUES (CAST('/HERE/in/bad' AS BLOB), 0, 0, 4, 1000000000000000000, 0,
                             length('/HERE/in/'), 0, 1, 1000000003000000000,
                             CAST('load: exit status 7' AS BLOB), 7, 2, 1500000000,
                             CAST('/HERE/failed/bad' AS BLOB));
INSERT INTO failures VALUES (CAST('/HERE/in/stuck' AS BLOB), 0, 0, 4, 1000000000000000000, 2,
                             length('/HERE/in/'), 0, 2, 1000000004000000000,
                             CAST('cannot move it' AS BLOB), NULL, 1, 0, X'');

CREATE TABLE guesses (path BLOB NOT NULL, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                      size INTEGER NOT NULL, mtime INTEGER NOT NULL, event INTEGER NOT NULL,
                      below_at INTEGER NOT NULL, is_root INTEGER NOT NULL, kept_at BLOB PRIMARY KEY,
                      since INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO guesses VALUES (CAST('/HERE/in/upload' AS BLOB), 0, 0, 2, 999999999000000000, 2,
                            length('/HERE/in/'), 0, CAST('/HERE/done/upload' AS BLOB),
                            1000000001000000000);

CREATE TABLE history (id INTEGER PRIMARY KEY, path BLOB NOT NULL, failed INTEGER NOT NULL,
                      time INTEGER NOT NULL, error BLOB NOT NULL, exit INTEGER,
                      attempts INTEGER NOT NULL, took INTEGER NOT NULL, moved_to BLOB NOT NULL);
INSERT INTO history VALUES (1, CAST('/HERE/in/caf' || X'E91B' AS BLOB), 0, 1000000002000000000,
                            X'', 0, 1, 250000000, X'');
INSERT INTO history VALUES (2, CAST('/HERE/in/bad' AS BLOB), 1, 1000000003000000000,
                            CAST('load: exit status 7' AS BLOB), 7, 2, 1500000000,
                            CAST('/HERE/failed/bad' AS BLOB));

COMMIT;
