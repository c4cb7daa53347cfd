-- A state of format 1, which every later release must open. Never change this file: a new format
-- gets a dump of its own. The test replaces /HERE with its directory.
PRAGMA application_id = 1146573652;
PRAGMA user_version = 1;
BEGIN TRANSACTION;

CREATE TABLE files (path BLOB PRIMARY KEY, type INTEGER NOT NULL, identity INTEGER NOT NULL,
                    size INTEGER NOT NULL, mtime INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO files VALUES (CAST('/HERE/in/same' AS BLOB), 0, 0, 4, 1000000000000000000);
INSERT INTO files VALUES (CAST('/HERE/in/caf' || X'E9' AS BLOB), 0, 0, 4, 1000000000000000000);
INSERT INTO files VALUES (CAST('/HERE/in/resized' AS BLOB), 0, 0, 3, 1000000000000000000);
INSERT INTO files VALUES (CAST('/HERE/in/retimed' AS BLOB), 0, 0, 4, 1000000000000000001);
INSERT INTO files VALUES (CAST('/HERE/in/replaced' AS BLOB), 0, -12345, 4, 1000000000000000000);
INSERT INTO files VALUES (CAST('/HERE/in/gone' AS BLOB), 0, 0, 42, 999999999000000000);
INSERT INTO files VALUES (CAST('/HERE/in/gone-link' AS BLOB), 1, 0, 7, 999999999000000000);
INSERT INTO files VALUES (CAST('/HERE/in/gone-dir' AS BLOB), 2, 0, 4096, 999999999000000000);
INSERT INTO files VALUES (CAST('/HERE/in/disk/unmounted' AS BLOB), 0, 0, 4, 1000000000000000000);

CREATE TABLE paths (path BLOB NOT NULL, added INTEGER NOT NULL, has_baseline INTEGER NOT NULL);
INSERT INTO paths VALUES (CAST('/HERE/in' AS BLOB), 0, 1);
INSERT INTO paths VALUES (CAST('/HERE/added' AS BLOB), 1, 1);
INSERT INTO paths VALUES (CAST('/HERE/added-without-baseline' AS BLOB), 1, 0);
INSERT INTO paths VALUES (CAST('/HERE/dropped' AS BLOB), 0, 1);

CREATE TABLE mounts (path BLOB NOT NULL);
INSERT INTO mounts VALUES (CAST('/HERE/in/disk' AS BLOB));

CREATE TABLE segments (partial BLOB NOT NULL, final BLOB NOT NULL, length INTEGER NOT NULL);
INSERT INTO segments VALUES (CAST('/HERE/logs/.dirwatch-0123456789abcdef-0123456789abcdef.part' AS BLOB),
                             CAST('/HERE/logs/events_000040.log' AS BLOB), 10);

CREATE TABLE counters (last_batch INTEGER NOT NULL);
INSERT INTO counters VALUES (41);

COMMIT;
