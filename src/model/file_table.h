#pragma once

#include <string_view>
#include <vector>

#include "model/file_status.h"
#include "model/standing.h"

namespace dirwatch {

/// What is known of one name in a directory.
struct FileEntry {
  Stamp stamp{};
  uint32_t name_at = 0;
  Standing standing{};
  FileType type = FileType::File;
  uint16_t name_size : 12 = 0;  ///< No name is longer than a path may be.
  /// Its listing could not rule out that it is unfinished, so it needs a closer look.
  bool is_recent : 1 = false;
  /// Its listing has taken that look: it had no writer, and had no wait before it.
  bool is_proven : 1 = false;
  /// A scan has found it changed, with an mtime that is no later than the one before.
  bool is_backdated : 1 = false;
  /// Scratch, for comparing two tables.
  bool matched : 1 = false;
};
static_assert(sizeof(FileEntry) == 32);

/// The files of one directory. A map of strings would take three times the memory, so entries
/// and names are packed in two arrays, with a hash index once a large table is searched.
/// add() and erase() invalidate references; only erasing changes positions.
class FileTable {
 public:
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  FileEntry& operator[](size_t position) { return entries_[position]; }
  const FileEntry& operator[](size_t position) const { return entries_[position]; }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  /// A NUL follows the name in memory.
  std::string_view name(const FileEntry& entry) const {
    return {&names_[entry.name_at], entry.name_size};
  }

  /// The status of one of its entries. A table has no memory for these until the first call.
  FileStatus& status(const FileEntry& entry) {
    make_statuses();
    return statuses_[position_of(entry)];
  }
  /// The same, with an unknown status in a table that has none.
  FileStatus status_of(const FileEntry& entry) const {
    return position_of(entry) < statuses_.size() ? statuses_[position_of(entry)] : FileStatus();
  }
  /// After this, several threads may call status() for different entries.
  void make_statuses() {
    if (statuses_.size() < size()) statuses_.resize(size());
  }

  FileEntry* find(std::string_view name);
  FileEntry& find_or_add(std::string_view name);

  /// Adds a copy of `entry` under a name that the table does not have.
  FileEntry& add(std::string_view name, FileEntry entry = {});
  /// Adds a copy of an entry of another table, with its name and status.
  FileEntry& add_from(const FileTable& other, const FileEntry& entry);
  void erase(FileEntry& entry);
  /// This also gives back the room of erased names, once those are the greater part.
  void erase_if(bool (*is_unwanted)(const FileEntry&));

  /// Empties the table but keeps its memory, for the next listing.
  void clear();

 private:
  uint32_t mask() const { return static_cast<uint32_t>(index_.size() - 1); }
  size_t position_in(size_t slot) const { return (index_[slot] & mask()) - 1; }
  size_t slot_of(std::string_view name, uint32_t hash) const;
  void index(std::string_view name, size_t position);
  void unindex(std::string_view name);
  size_t position_of(const FileEntry& entry) const {
    return static_cast<size_t>(&entry - entries_.data());
  }

  std::vector<FileEntry> entries_;
  std::vector<FileStatus> statuses_;  ///< Of the first so many entries.
  std::vector<char> names_;
  /// Open addressing. A slot has a position plus one, or 0 if it is free. The bits that a position
  /// cannot need are those of the name's hash, which spares most searches a look at any name.
  std::vector<uint32_t> index_;
  size_t erased_ = 0;  ///< Entries whose names still take room.
};

}  // namespace dirwatch
