#include "watch/until/line_reader.h"

#include <algorithm>

#include "sys/error.h"
#include "sys/log.h"

namespace dirwatch {
namespace {

constexpr size_t kLongestLine = size_t{1} << 20U;
constexpr size_t kLongestShown = 2000;  ///< Of a line in a message.
constexpr size_t kSeam = 256;
constexpr size_t kMostOpen = 64;
/// Stands for the end of a file that has no size, such as those in /proc.
constexpr uint64_t kUnknownEnd = UINT64_MAX;

/// The part of a line that is matched and printed.
std::string_view matched_part(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line.substr(0, kLongestLine);
}

std::array<uint64_t, 3> identity_of(const LineReader::Visit& visit, const sys::FileInfo& info) {
  const uint64_t identity = Stamp::of(info, visit.file_system).identity;
  return {visit.root, info.device, identity != 0 ? identity : info.inode};
}

/// Whether the bytes before `offset` are no longer those that the last read ended with.
bool has_lost_seam(OpenFile& file, uint64_t offset, const std::string& seam) {
  std::string found(seam.size(), '\0');
  return !seam.empty() && file.read(offset - seam.size(), found) >= 0 && found != seam;
}

}  // namespace

LineReader::Result LineReader::read(std::vector<Visit> visits, bool revisits) {
  now_ = kernel_->wall_time();
  revisits_ = revisits;
  result_.absent.clear();
  if (revisits) {
    for (const Followed& followed : open_) visits.push_back(followed.visit);
    for (const auto& [name, miss] : result_.near_misses) visits.push_back(miss.first);
  }
  for (Visit& it : visits) {
    if (!is_done_with(it.root)) visit(std::move(it));
  }
  open_.remove_if([&](const Followed& it) { return is_done_with(it.visit.root); });
  forget_lost_files();
  start_ = start_.value_or(now_);
  return result_;
}

/// A PATH that has had its line may still get one of --unless, in another of its files.
bool LineReader::is_done_with(uint64_t root) const {
  return options_.unless_lines.empty() ? result_.lines.contains(root) : !result_.failure.empty();
}

void LineReader::visit(Visit visit) {
  const Name name{visit.root, visit.path};
  Followed next{std::move(visit)};
  const FileSystem& file_system = next.visit.file_system;
  // Only a regular file is opened. Opening a device can have effects of its own.
  sys::FileInfo info = kernel_->stat(name.second, next.visit.follow, sys::Cache::Bypass);
  int error = info.error;
  if (info.type == FileType::File) {
    next.file = kernel_->open_file(name.second, next.visit.follow);
    const sys::FileInfo opened = next.file->info();
    error = opened.error;
    if (error == 0) info = opened;
    next.identity = identity_of(next.visit, info);
  }
  const auto former = std::ranges::find_if(open_, [&](const Followed& it) {
    return it.visit.root == name.first && it.visit.path == name.second;
  });
  if (former != open_.end() && former->identity != next.identity) {
    // The file has lost its name. What was written before that is still read.
    const sys::FileInfo last = former->file->info();
    if (last.error == 0) read_on(*former, last);
    if (last.links == 0) known_.erase(former->identity);
  }
  if (former != open_.end()) open_.erase(former);

  std::string lack;
  if (info.type == FileType::File && !is_done_with(name.first)) {
    const auto [found, is_new] = known_.try_emplace(next.identity);
    auto& [position, latest, size_at_start] = found->second;
    latest = next.visit;
    if (!start_) size_at_start = info.size;
    // A file that is moved in later may be older than the start too, and then nothing tells which
    // of its lines are. A server's clock may be behind, so on a share each later file counts as
    // new.
    const WallTime made = info.birth != WallTime{} ? info.birth : info.mtime;
    const bool is_old =
        !start_ || (!file_system.is_remote && made < *start_ - file_system.mtime_step());
    if (is_new && is_old && options_.skips_old_lines) {
      skip_old_lines(position, *next.file, info);
    } else if (error == 0) {
      error = read_on(next, info);
    }
    if (!position.line.empty() && !position.is_line_old &&
        options_.line.value().match_line(matched_part(position.line)) == Pattern::Result::Yes) {
      lack = "ends in a line that matches, but lacks its newline";
    } else if (info.ctime == options_.stat_filter.newer) {
      lack = why_unwanted(next, info);
    }
  }

  next.visit.was_written = false;
  result_.near_misses.erase(name);
  if (error != 0 && !sys::is_absent(error)) lack = "cannot be read: " + sys::describe(error);
  if (!lack.empty()) result_.near_misses.try_emplace(name, next.visit, std::move(lack));
  if (error == 0 && info.type == FileType::File) {
    open_.push_back(std::move(next));
    if (open_.size() > kMostOpen) close_oldest();
  } else if (sys::is_absent(error)) {
    result_.absent.emplace(name, std::move(next.visit));
  }
}

void LineReader::skip_old_lines(Position& position, OpenFile& file, const sys::FileInfo& info) {
  const uint64_t end = end_of_text(file, 0, info.size);
  position = {.offset = end, .line_start = end, .old_mtime = info.mtime};
  position.seam.resize(static_cast<size_t>(std::min<uint64_t>(end, kSeam)));
  if (file.read(end - position.seam.size(), position.seam) != std::ssize(position.seam)) {
    position.seam.clear();
  }
  position.is_line_old = !position.seam.empty() && !position.seam.ends_with('\n');
}

std::string_view LineReader::why_unwanted(const Followed& followed, const sys::FileInfo& info) {
  const bool was_seen_written =
      followed.visit.was_written || known_[followed.identity].size_at_start != info.size;
  return options_.stat_filter.why_unwanted(Stamp::of(info), info.ctime, now_, was_seen_written);
}

/// Reads as far as the size in `info`, so a busy log cannot keep it for ever. Returns 0 or an errno
/// value.
int LineReader::read_on(Followed& followed, const sys::FileInfo& info) {
  const Visit& visit = followed.visit;
  OpenFile& file = *followed.file;
  Position& position = known_[followed.identity].position;
  if (!why_unwanted(followed, info).empty()) return 0;
  if (info.size == 0) return read_up_to(kUnknownEnd, position = {}, followed);
  const bool has_same_size = info.size == position.offset;
  if (has_same_size && info.ctime == position.ctime && !visit.was_written) return 0;
  // A server that is started again may write just what its last run wrote.
  const bool is_written_anew =
      has_same_size && visit.was_written && position.old_mtime.value_or(info.mtime) != info.mtime;
  // A log can be truncated and grow past the old offset between two looks.
  if (is_written_anew || info.size < position.offset ||
      has_lost_seam(file, position.offset, position.seam))
    position = {};
  if (position.is_decided) return 0;

  // The NULs at the end can be gigabytes, so not every write has them all looked through.
  const uint64_t near = std::min(info.size, position.offset + buffer_.size());
  uint64_t end = end_of_text(file, position.offset, near);
  if (end == near || info.size != position.size || (revisits_ && info.ctime != position.ctime)) {
    end = end_of_text(file, end, info.size);
    position.size = info.size;
    if (info.ctime < now_ - visit.file_system.mtime_step()) position.ctime = info.ctime;
  }
  const int error = read_up_to(end, position, followed);
  if (error != 0) position.size = 0;
  return error;
}

/// The offset after the last byte in a range that is not NUL, or `begin` if there is none. This is
/// found before the text is read, so that no NUL is read which a writer is just about to fill.
uint64_t LineReader::end_of_text(OpenFile& file, uint64_t begin, uint64_t end) {
  for (size_t step = kSeam; end > begin; step = std::min(8 * step, buffer_.size())) {
    const uint64_t from = end - std::min<uint64_t>(step, end - begin);
    const int64_t size = file.read(from, std::span(buffer_).first(static_cast<size_t>(end - from)));
    if (size < 0) return end;  // The read of the text will meet this error too, and report it.
    const size_t last =
        std::string_view(buffer_.data(), static_cast<size_t>(size)).find_last_not_of('\0');
    if (last != std::string_view::npos) return from + last + 1;
    end = from;
  }
  return begin;
}

/// Each read starts with the seam, since the file may be truncated between any two. A file with no
/// size is made anew for a read that goes back, so that is read straight through.
int LineReader::read_up_to(uint64_t end, Position& position, Followed& followed) {
  while (position.offset < end && !position.is_decided) {
    const int64_t size = followed.file->read(position.offset - position.seam.size(), buffer_);
    if (size < 0) return static_cast<int>(-size);
    std::string_view chunk(buffer_.data(), static_cast<size_t>(size));
    if (chunk.size() == position.seam.size()) break;
    // An empty file that has just been given a size is left to the next visit too.
    if (end == kUnknownEnd ? followed.file->info().size > 0 : !chunk.starts_with(position.seam)) {
      position = {};
      break;
    }
    const uint64_t wanted = position.seam.size() + (end - position.offset);
    chunk = chunk.substr(0, static_cast<size_t>(std::min<uint64_t>(chunk.size(), wanted)));
    scan(chunk.substr(position.seam.size()), position, followed.visit);
    if (end != kUnknownEnd) position.seam = chunk.substr(std::max(chunk.size(), kSeam) - kSeam);
    position.old_mtime.reset();
  }
  return 0;
}

/// Moves the position past `text`, and matches its lines until one decides.
void LineReader::scan(std::string_view text, Position& position, const Visit& visit) {
  std::string& line = position.line;
  // One byte more than the limit shows that a CR at the limit is not the one that closes the line.
  const auto extend = [&](std::string_view part) {
    line.append(part.substr(0, kLongestLine + 1 - line.size()));
  };
  position.offset += text.size();
  while (true) {
    if (line.empty()) text.remove_prefix(std::min(text.find_first_not_of('\0'), text.size()));
    const size_t end = text.find('\n');
    if (end == std::string_view::npos) break;
    if (!line.empty()) extend(text.substr(0, end));
    const bool is_old = std::exchange(position.is_line_old, false);
    position.is_decided = !is_old && decides(line.empty() ? text.substr(0, end) : line, visit);
    line.clear();
    if (position.is_decided) return;
    text.remove_prefix(end + 1);
    position.line_start = position.offset - text.size();
  }
  extend(text);
}

bool LineReader::decides(std::string_view line, const Visit& visit) {
  line = matched_part(line);
  const auto matches = [&](const Pattern& pattern) {
    const Pattern::Result result = pattern.match_line(line);
    if (result == Pattern::Result::Runaway && !std::exchange(has_warned_, true)) {
      sys::log("the pattern '{}' takes too long on a line of {}, which counts as no match",
               pattern.text(), visit.path);
    }
    return result == Pattern::Result::Yes;
  };
  if (std::ranges::any_of(options_.unless_lines, matches)) {
    result_.failure =
        sys::formatted("{} has the line: {}", visit.path, line.substr(0, kLongestShown));
  } else if (matches(options_.line.value())) {
    result_.lines.emplace(visit.root, line);
  } else {
    return false;
  }
  return true;
}

/// Many files that end in a long line must not fill the memory, so such a line is read again.
void LineReader::close_oldest() {
  Position& position = known_[open_.front().identity].position;
  if (position.line.size() > kSeam) {
    position = {.offset = position.line_start,
                .line_start = position.line_start,
                .is_line_old = position.is_line_old};
  }
  position.line.shrink_to_fit();
  open_.pop_front();
}

/// No visit tells of a file that goes with its directory, or between two polls. So whenever the
/// known files have doubled, each is looked for. One that is forgotten and turns up again is merely
/// read twice, but where the old lines of a file end cannot be found out again.
void LineReader::forget_lost_files() {
  if (!start_) known_after_sweep_ = known_.size();
  if (known_.size() < 2 * (known_after_sweep_ + kMostOpen)) return;
  std::erase_if(known_, [&](const auto& it) {
    const auto& [position, latest, size_at_start] = it.second;
    if (options_.skips_old_lines && size_at_start) return false;
    const sys::FileInfo info = kernel_->stat(latest.path, latest.follow);
    return info.error != 0 || identity_of(latest, info) != it.first;
  });
  known_after_sweep_ = known_.size();
}

}  // namespace dirwatch
