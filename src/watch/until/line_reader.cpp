#include "watch/until/line_reader.h"

#include <algorithm>

namespace dirwatch {
namespace {

constexpr size_t kLongestLine = size_t{1} << 20U;
constexpr size_t kChunk = size_t{128} * 1024;
constexpr size_t kSeam = 256;
constexpr size_t kMostOpen = 64;

}  // namespace

LineReader::LineReader(std::shared_ptr<Kernel> kernel, std::shared_ptr<Opener> opener,
                       const WatchOptions& options)
    : kernel_(std::move(kernel)),
      opener_(std::move(opener)),
      pattern_(options.line.value()),
      filter_(options.stat_filter),
      skips_old_lines_(options.skips_old_lines),
      buffer_(kChunk) {}

LineReader::Result LineReader::read(std::vector<Visit> visits, bool revisits) {
  now_ = kernel_->wall_time();
  result_.absent.clear();
  if (revisits) {
    for (const auto& [name, followed] : open_) visits.push_back(followed.visit);
    for (const auto& [name, failure] : unreadable_) visits.push_back(failure.first);
  }
  for (Visit& it : visits) {
    if (!result_.lines.contains(it.root)) visit(std::move(it));
  }
  start_ = start_.value_or(now_);
  std::erase_if(open_, [&](const auto& it) { return result_.lines.contains(it.first.first); });
  result_.unreadable.clear();
  for (const auto& [name, failure] : unreadable_) {
    result_.unreadable.try_emplace(name.first, Unreadable{name.second, failure.second});
  }
  return result_;
}

void LineReader::visit(Visit visit) {
  const Name name{visit.root, visit.path};
  Followed next{std::move(visit)};
  const FileSystem& file_system = next.visit.file_system;
  // Only a regular file is opened. Opening a device can have effects of its own.
  sys::FileInfo info = kernel_->stat(name.second, next.visit.follow, sys::Cache::Bypass);
  int error = info.error;
  if (info.type == FileType::File) {
    next.file = opener_->open(name.second, next.visit.follow);
    const sys::FileInfo opened = next.file->info();
    error = opened.error;
    if (error == 0) info = opened;
    const uint64_t identity = Stamp::of(info, file_system).identity;
    next.identity = {name.first, info.device, identity != 0 ? identity : info.inode};
  }
  if (auto former = open_.extract(name); former && former.mapped().identity != next.identity) {
    let_go(former.mapped());
  }

  if (info.type == FileType::File && !result_.lines.contains(name.first)) {
    const auto [position, is_new] = positions_.try_emplace(next.identity);
    if (is_new && skips_old_lines_ && is_old(info, file_system)) {
      skip_old_lines(position->second, *next.file, info);
    } else if (error == 0) {
      error = read_on(next, info);
    }
  }

  next.visit.was_written = false;
  unreadable_.erase(name);
  if (error == 0 && info.type == FileType::File) {
    next.turn = ++turns_;
    open_.emplace(name, std::move(next));
    if (open_.size() > kMostOpen) close_oldest();
  } else if (sys::is_absent(error)) {
    result_.absent.push_back(std::move(next.visit));
  } else if (error != 0) {
    unreadable_.try_emplace(name, std::move(next.visit), error);
  }
}

/// A file that is moved in later may be older than the start too, and then nothing tells which of
/// its lines are. A server's clock may be behind, so on a share each later file counts as new.
bool LineReader::is_old(const sys::FileInfo& info, const FileSystem& file_system) const {
  const WallTime made = info.birth != WallTime{} ? info.birth : info.mtime;
  return !start_ || (!file_system.is_remote && made < *start_ - file_system.mtime_step());
}

void LineReader::skip_old_lines(Position& position, OpenFile& file, const sys::FileInfo& info) {
  position = {.offset = info.size, .line_start = info.size, .old_mtime = info.mtime};
  position.seam.resize(static_cast<size_t>(std::min<uint64_t>(info.size, kSeam)));
  if (file.read(info.size - position.seam.size(), position.seam) != std::ssize(position.seam)) {
    position.seam.clear();
  }
}

/// Reads as far as the size in `info`, so a busy log cannot keep it for ever. Returns 0 or an errno
/// value.
///
/// A log can be truncated and grow past the old offset between two looks. So each read starts with
/// the bytes that the last one ended with, and if they differ, the file is read from its start.
int LineReader::read_on(Followed& followed, const sys::FileInfo& info) {
  const Visit& visit = followed.visit;
  Position& position = positions_[followed.identity];
  if (!filter_.why_unwanted(Stamp::of(info), info.ctime, now_).empty()) return 0;
  const bool has_same_size = info.size == position.offset;
  if (has_same_size && info.ctime == position.ctime && !visit.was_written) return 0;
  // A server that is started again may write just what its last run wrote.
  const bool is_written_anew =
      has_same_size && visit.was_written && position.old_mtime.value_or(info.mtime) != info.mtime;
  if (is_written_anew || (info.size < position.offset && position.seam.empty())) position = {};

  for (bool may_restart = true;;) {
    const int64_t size = followed.file->read(position.offset - position.seam.size(), buffer_);
    if (size < 0) return static_cast<int>(-size);
    const std::string_view chunk(buffer_.data(), static_cast<size_t>(size));
    if (!chunk.starts_with(position.seam)) {
      position = {};
      if (std::exchange(may_restart, false)) continue;
      return 0;
    }
    const std::string_view text = chunk.substr(position.seam.size());
    if (text.empty()) break;
    if (scan(text, position, visit)) return 0;
    position.seam = chunk.substr(chunk.size() - std::min(chunk.size(), kSeam));
    position.old_mtime.reset();
    if (position.offset >= info.size) break;
  }
  if (info.ctime < now_ - visit.file_system.mtime_step()) position.ctime = info.ctime;
  return 0;
}

/// Moves the position past `text`, unless a line in it matches.
bool LineReader::scan(std::string_view text, Position& position, const Visit& visit) {
  std::string& line = position.line;
  // One byte more than the limit shows that a CR at the limit is not the one that closes the line.
  const auto extend = [&](std::string_view part) {
    line.append(part.substr(0, kLongestLine + 1 - line.size()));
  };
  position.offset += text.size();
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    if (!line.empty()) extend(text.substr(0, end));
    if (matches(line.empty() ? text.substr(0, end) : line, visit)) return true;
    line.clear();
    text.remove_prefix(end + 1);
    position.line_start = position.offset - text.size();
  }
  extend(text);
  return false;
}

bool LineReader::matches(std::string_view line, const Visit& visit) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  line = line.substr(0, kLongestLine);
  const Pattern::Result result = pattern_.match_line(line);
  if (result == Pattern::Result::Runaway) result_.runaway = visit.path;
  if (result == Pattern::Result::Yes) result_.lines.emplace(visit.root, line);
  return result == Pattern::Result::Yes;
}

/// For a file that has lost its name: reads what was written before that.
void LineReader::let_go(Followed& followed) {
  const sys::FileInfo info = followed.file->info();
  if (info.error == 0) read_on(followed, info);
  if (info.links == 0) positions_.erase(followed.identity);
}

/// Many files that end in a long line must not fill the memory, so such a line is read again.
void LineReader::close_oldest() {
  const auto oldest =
      std::ranges::min_element(open_, {}, [](const auto& it) { return it.second.turn; });
  Position& position = positions_[oldest->second.identity];
  if (position.line.size() > kSeam) {
    position = {.offset = position.line_start, .line_start = position.line_start};
  }
  position.line.shrink_to_fit();
  open_.erase(oldest);
}

}  // namespace dirwatch
