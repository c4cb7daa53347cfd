#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "sys/clock.h"

namespace dirwatch::deliver {

/// Something about each of some paths, for a while: for an event that should come soon, but may
/// never come.
template <typename Value>
class Recent {
 public:
  explicit Recent(Duration life) : life_(life) {}

  void put(const std::string& path, Value value, Instant now) {
    for (; !order_.empty() && order_.front().first <= now; order_.pop_front()) {
      const auto found = values_.find(order_.front().second);
      if (found != values_.end() && found->second.first <= now) values_.erase(found);
    }
    values_[path] = {now + life_, std::move(value)};
    order_.emplace_back(now + life_, path);
  }

  const Value* find(const std::string& path, Instant now) const {
    const auto found = values_.empty() ? values_.end() : values_.find(path);
    return found != values_.end() && now < found->second.first ? &found->second.second : nullptr;
  }

  void erase(const std::string& path) { values_.erase(path); }

 private:
  Duration life_;
  std::unordered_map<std::string, std::pair<Instant, Value>> values_;
  std::deque<std::pair<Instant, std::string>> order_;
};

}  // namespace dirwatch::deliver
