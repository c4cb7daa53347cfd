#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/fd.h"
#include "sys/file.h"

namespace dirwatch::sys {

/// On failure the result is empty and errno says why.
Fd open_directory(const std::string& path, Follow follow);

/// Receives a name, followed in memory by a NUL, and its type if the file system lists one.
using NameVisitor = std::function<void(std::string_view name, std::optional<FileType> type)>;

/// Visits every name in an open directory but "." and "..". Returns 0 or an errno value.
int read_directory(int directory, const NameVisitor& visit);

/// The names in a directory; none if it cannot be read.
std::vector<std::string> names_in(const std::string& path);

/// Makes the names in a directory outlast a power cut. Throws on failure.
void sync_directory(const std::string& path);

}  // namespace dirwatch::sys
