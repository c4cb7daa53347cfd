#include "model/file_table.h"

#include <bit>

namespace dirwatch {
namespace {

/// Up to this size, looking at every entry is as quick as hashing.
constexpr size_t kSmallTable = 16;

}  // namespace

FileEntry* FileTable::find(std::string_view name) {
  if (index_.empty() && size() <= kSmallTable) {
    for (FileEntry& entry : entries_) {
      if (this->name(entry) == name) return &entry;
    }
    return nullptr;
  }
  if (index_.empty()) build_index();
  const uint32_t found = index_[slot_of(name)];
  return found == 0 ? nullptr : &entries_[found - 1];
}

FileEntry& FileTable::find_or_add(std::string_view name) {
  FileEntry* entry = find(name);
  return entry != nullptr ? *entry : add(name);
}

FileEntry& FileTable::add(std::string_view name, FileEntry entry) {
  entry.name_at = static_cast<uint32_t>(names_.size());
  entry.name_size = static_cast<uint16_t>(name.size());
  names_.insert(names_.end(), name.begin(), name.end());
  names_.push_back('\0');
  entries_.push_back(entry);
  if (2 * size() <= index_.size()) {
    index_[slot_of(name)] = static_cast<uint32_t>(size());
  } else if (!index_.empty()) {
    build_index();
  }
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
    unindex(slot_of(name(entry)));
    if (&entry != &entries_.back()) {
      index_[slot_of(name(entries_.back()))] = static_cast<uint32_t>(&entry - entries_.data() + 1);
    }
  }
  entry = entries_.back();
  entries_.pop_back();
  if (++erased_ > size() + kSmallTable) repack([](const FileEntry&) { return false; });
}

void FileTable::erase(std::string_view name) {
  if (FileEntry* entry = find(name)) erase(*entry);
}

void FileTable::clear() {
  entries_.clear();
  statuses_.clear();
  names_.clear();
  index_.clear();
  erased_ = 0;
}

size_t FileTable::home_slot(std::string_view name) const {
  return std::hash<std::string_view>{}(name) & (index_.size() - 1);
}

/// The slot that holds `name`, or the free one where it belongs.
size_t FileTable::slot_of(std::string_view name) const {
  size_t slot = home_slot(name);
  while (index_[slot] != 0 && this->name(entries_[index_[slot] - 1]) != name) {
    slot = (slot + 1) & (index_.size() - 1);
  }
  return slot;
}

void FileTable::build_index() {
  index_.assign(std::bit_ceil(2 * size() + 1), 0);
  for (uint32_t position = 0; position < size(); ++position) {
    size_t slot = home_slot(name(entries_[position]));
    while (index_[slot] != 0) slot = (slot + 1) & (index_.size() - 1);
    index_[slot] = position + 1;
  }
}

/// Frees a slot, and moves back the entries after it that a search would no longer reach.
void FileTable::unindex(size_t slot) {
  const size_t mask = index_.size() - 1;
  for (size_t next = (slot + 1) & mask; index_[next] != 0; next = (next + 1) & mask) {
    const size_t home = home_slot(name(entries_[index_[next] - 1]));
    if (((next - home) & mask) >= ((next - slot) & mask)) {
      index_[slot] = index_[next];
      slot = next;
    }
  }
  index_[slot] = 0;
}

void FileTable::repack(const std::function<bool(const FileEntry&)>& unwanted) {
  FileTable packed;
  packed.entries_.reserve(size());
  for (const FileEntry& entry : entries_) {
    if (!unwanted(entry)) packed.add_from(*this, entry);
  }
  *this = std::move(packed);
}

}  // namespace dirwatch
