#pragma once

#include "state/database.h"
#include "sys/fd.h"

namespace dirwatch {

/// Creates the file if it is missing, and holds it against any other dirwatch. SQLite's own locks
/// would not do: they last one transaction, or else they keep readers out too.
sys::Fd lock_state_file(const std::string& path);

/// Opens a locked file as a state of the current version, and makes one of an empty database.
/// Throws, having changed nothing, if it is foreign, damaged or newer.
Database open_state_file(const std::string& path);

}  // namespace dirwatch
