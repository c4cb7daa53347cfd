#include "model/file_table.h"

#include <algorithm>
#include <bit>

namespace dirwatch {
namespace {

/// Up to this size, looking at every entry is as quick as hashing.
constexpr size_t kSmallTable = 16;

uint32_t hash_of(std::string_view name) {
  return static_cast<uint32_t>(std::hash<std::string_view>{}(name));
}

}  // namespace

FileEntry* FileTable::find(std::string_view name) {
  if (index_.empty() && size() <= kSmallTable) {
    for (FileEntry& entry : entries_) {
      if (this->name(entry) == name) return &entry;
    }
    return nullptr;
  }
  if (index_.empty()) {
    index_.resize(std::bit_ceil(2 * size() + 1));
    for (const FileEntry& entry : entries_) index(this->name(entry), position_of(entry));
  }
  const size_t slot = slot_of(name, hash_of(name));
  return index_[slot] == 0 ? nullptr : &entries_[position_in(slot)];
}

FileEntry& FileTable::find_or_add(std::string_view name) {
  FileEntry* entry = find(name);
  return entry != nullptr ? *entry : add(name);
}

FileEntry& FileTable::add(std::string_view name, FileEntry entry) {
  entry.name_at = static_cast<uint32_t>(names_.size());
  entry.name_size = name.size() & 0xfffU;
  names_.insert(names_.end(), name.begin(), name.end());
  names_.push_back('\0');
  entries_.push_back(entry);
  // An index that is half full is dropped, and the next search builds a larger one.
  2 * size() <= index_.size() ? index(name, size() - 1) : index_.clear();
  return entries_.back();
}

FileEntry& FileTable::add_from(const FileTable& other, const FileEntry& entry) {
  FileEntry& copy = add(other.name(entry), entry);
  if (!other.statuses_.empty()) status(copy) = other.status_of(entry);
  return copy;
}

void FileTable::erase(FileEntry& entry) {
  if (!statuses_.empty()) {
    status(entry) = status_of(entries_.back());
    statuses_.pop_back();
  }
  if (!index_.empty()) {
    unindex(name(entry));
    if (&entry != &entries_.back()) index(name(entries_.back()), position_of(entry));
  }
  entry = entries_.back();
  entries_.pop_back();
  if (++erased_ > size() + kSmallTable) erase_if([](const FileEntry&) { return false; });
}

void FileTable::clear() {
  entries_.clear();
  statuses_.clear();
  names_.clear();
  index_.clear();
  erased_ = 0;
}

/// The slot that holds the name with this hash, or the free one where it belongs.
size_t FileTable::slot_of(std::string_view name, uint32_t hash) const {
  size_t slot = hash & mask();
  for (; index_[slot] != 0; slot = (slot + 1) & mask()) {
    if ((index_[slot] ^ hash) <= mask() && this->name(entries_[position_in(slot)]) == name) break;
  }
  return slot;
}

void FileTable::index(std::string_view name, size_t position) {
  const uint32_t hash = hash_of(name);
  index_[slot_of(name, hash)] = (hash & ~mask()) | static_cast<uint32_t>(position + 1);
}

/// Frees a slot, and moves back the entries after it that a search would no longer reach.
void FileTable::unindex(std::string_view name) {
  size_t slot = slot_of(name, hash_of(name));
  for (size_t next = (slot + 1) & mask(); index_[next] != 0; next = (next + 1) & mask()) {
    const size_t home = hash_of(this->name(entries_[position_in(next)])) & mask();
    if (((next - home) & mask()) >= ((next - slot) & mask())) {
      index_[slot] = index_[next];
      slot = next;
    }
  }
  index_[slot] = 0;
}

void FileTable::erase_if(bool (*is_unwanted)(const FileEntry&)) {
  if (erased_ <= size() && std::ranges::none_of(entries_, is_unwanted)) return;
  FileTable packed;
  packed.entries_.reserve(size());
  for (const FileEntry& entry : entries_) {
    if (!is_unwanted(entry)) packed.add_from(*this, entry);
  }
  *this = std::move(packed);
}

}  // namespace dirwatch
