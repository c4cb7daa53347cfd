#pragma once

#include <string_view>
#include <vector>

#include "model/stamp.h"

namespace dirwatch {

/// What is known of one name in a directory.
struct FileEntry {
  Stamp stamp{};
  uint32_t name_at = 0;
  uint16_t name_size = 0;
  FileType type = FileType::File;
  /// Some version of it was reported or taken as the baseline, so its removal is news.
  bool announced : 1 = false;
  /// That version is `stamp`.
  bool current : 1 = false;
  /// The user has had no event for it, or its first delivery failed, so it is still new.
  bool is_unheard_of : 1 = false;
  /// It was deleted by its command, or has failed, so for --new-only its next version is new.
  bool is_spent : 1 = false;
  /// Its listing could not rule out that it is unfinished, so it needs a closer look.
  bool is_recent : 1 = false;
  /// Scratch, for comparing two tables.
  bool matched : 1 = false;

  /// For a file that is leaving: a version that was never reported is no first half of a rename.
  void disown_if_unreported() { is_unheard_of = is_unheard_of || !current; }
};
static_assert(sizeof(FileEntry) == 32);

/// The files of one directory. A map of strings would take three times the memory, so entries
/// and names are packed in two arrays, with a hash index once a large table is searched.
/// add() and erase() invalidate references; only erase() changes positions.
class FileTable {
 public:
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  FileEntry& operator[](size_t position) { return entries_[position]; }
  const FileEntry& operator[](size_t position) const { return entries_[position]; }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }

  /// A NUL follows the name in memory.
  std::string_view name(const FileEntry& entry) const {
    return {&names_[entry.name_at], entry.name_size};
  }

  FileEntry* find(std::string_view name);
  FileEntry& find_or_add(std::string_view name);

  /// Adds a copy of `entry` under a name that the table does not have.
  FileEntry& add(std::string_view name, FileEntry entry = {});
  void erase(FileEntry& entry);
  void erase(std::string_view name);

  template <typename Predicate>
  void erase_if(Predicate unwanted) {
    if (std::erase_if(entries_, unwanted) > 0) repack();
  }

  /// Empties the table but keeps its memory, for the next listing.
  void clear();

 private:
  size_t home_slot(std::string_view name) const;
  size_t slot_of(std::string_view name) const;
  void build_index();
  void unindex(size_t slot);
  void repack();

  std::vector<FileEntry> entries_;
  std::vector<char> names_;
  std::vector<uint32_t> index_;  ///< Open addressing: a position plus one, or 0 for a free slot.
  size_t erased_ = 0;            ///< Entries whose names still take room.
};

}  // namespace dirwatch
