#pragma once

#include "state/database.h"
#include "sys/fd.h"

namespace dirwatch {

constexpr int64_t kStateFormat = 3;

/// Creates the file if it is missing, and holds it against any other dirwatch. SQLite's own locks
/// would not do: they last one transaction, or else they keep readers out too.
sys::Fd lock_state_file(const std::string& path);

/// Throws, having changed nothing, if the file is another program's database.
Database open_state_file(const std::string& path, Duration patience = 1s);

/// The format of a state, or 0 for an empty database. Throws if it is foreign or newer.
int64_t format_of(Database& database);
/// The same, but it also throws if the state is damaged.
int64_t check_soundness(Database& database);
/// Brings it to the current format. Call it inside a transaction.
void migrate(Database& database, int64_t format);

}  // namespace dirwatch
