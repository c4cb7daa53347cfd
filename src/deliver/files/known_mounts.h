#pragma once

#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace dirwatch::deliver {

/// The mount points that have been seen on the way to a destination. An unmounted one looks like
/// any empty directory, so only this keeps files from being moved under it. Any thread may use it.
class KnownMounts {
 public:
  explicit KnownMounts(std::set<std::string> earlier) : points_(std::move(earlier)) {}

  bool empty() const {
    const std::lock_guard lock(mutex_);
    return points_.empty();
  }

  bool has(const std::string& point) const {
    const std::lock_guard lock(mutex_);
    return points_.contains(point);
  }

  void add(const std::string& point) {
    const std::lock_guard lock(mutex_);
    if (points_.insert(point).second) new_.push_back(point);
  }

  /// Those that have been added since the last call.
  std::vector<std::string> take_new() {
    const std::lock_guard lock(mutex_);
    return std::exchange(new_, {});
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string> points_;
  std::vector<std::string> new_;
};

}  // namespace dirwatch::deliver
