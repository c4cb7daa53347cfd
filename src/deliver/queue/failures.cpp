#include "deliver/queue/failures.h"

#include <algorithm>

namespace dirwatch::deliver {

Failures::Failures(DeliveryListener& listener, const std::vector<Receipt>& earlier)
    : listener_(listener) {
  for (const Receipt& receipt : earlier) by_path_[receipt.change.path] = {receipt};
}

Receipt* Failures::find(const std::string& path) {
  const auto found = by_path_.find(path);
  return found == by_path_.end() ? nullptr : &found->second.receipt;
}

void Failures::issue(Receipt&& receipt, bool is_given_up) {
  const Change& change = receipt.change;
  const Receipt* failed = find(change.path);
  // If only the move was left, the output is the one that an earlier attempt made.
  if (failed != nullptr && failed->source == Receipt::Source::Stuck && receipt.attempts > 0 &&
      !receipt.output && failed->change.stamp.same_version(change.stamp)) {
    receipt.output = failed->output;
  }
  if (receipt.outcome == Receipt::Outcome::Failed) {
    by_path_[change.path] = {receipt, is_given_up};
  } else if (receipt.outcome == Receipt::Outcome::Done && failed != nullptr &&
             (kAdded.has(change.kind) || failed->source != Receipt::Source::Taken)) {
    by_path_.erase(change.path);
  }
  listener_.on_receipt(std::move(receipt));
}

void Failures::pass(Entry&& entry) {
  const Change& change = entry.change;
  if (Receipt* failed = find(change.path)) {
    WallTime& mtime = failed->change.stamp.mtime;
    if (entry.outcome == Receipt::Outcome::Retimed && mtime == entry.former_mtime) {
      mtime = change.stamp.mtime;
    } else if (entry.outcome == Receipt::Outcome::Noted && kRemoved.has(change.kind) &&
               failed->source != Receipt::Source::Taken) {
      by_path_.erase(change.path);
    }
  }
  listener_.on_receipt(std::move(entry).receipt());
}

void Failures::drop(const std::string& path) {
  if (by_path_.erase(path) == 0) return;
  listener_.on_receipt(
      {.change = {.kind = EventKind::Deleted, .path = path}, .source = Receipt::Source::Taken});
}

void Failures::drop_if_unmoved(const std::string& path) {
  if (const Receipt* failed = find(path); failed != nullptr && failed->moved_to.empty()) drop(path);
}

void Failures::note_arrival(const Change& change) {
  Receipt* failed = find(change.path);
  if (failed != nullptr && failed->source == Receipt::Source::Stuck &&
      kLiveArrivals.has(change.kind)) {
    failed->source = Receipt::Source::Stays;
  }
}

bool Failures::was_moved(const std::string& path) const {
  const auto found = by_path_.find(path);
  return found != by_path_.end() && !found->second.receipt.moved_to.empty();
}

void Failures::describe(Task& task) const {
  const auto found = by_path_.find(task.change.path);
  if (found == by_path_.end()) return;
  const auto& [failed, is_given_up] = found->second;
  if (failed.source == Receipt::Source::Stuck) task.handled = failed.change.stamp;
  if (is_given_up) task.ignored = failed.change.stamp;
}

std::vector<Failures::Retry> Failures::to_retry(const std::vector<Change>& files) {
  std::unordered_map<std::string_view, const Change*> wanted;
  for (const Change& file : files) wanted.emplace(file.path, &file);
  std::vector<Retry> chosen;
  for (auto& [path, failure] : by_path_) {
    const Receipt& failed = failure.receipt;
    if (!files.empty() && wanted.erase(path) + wanted.erase(failed.moved_to) == 0) continue;
    failure.is_given_up = false;
    chosen.push_back({failed.change, failed.moved_to});
  }
  for (const auto& [path, file] : wanted) chosen.push_back({*file, ""});
  std::ranges::sort(chosen, {}, [](const Retry& it) { return std::string_view(it.file.path); });
  return chosen;
}

}  // namespace dirwatch::deliver
