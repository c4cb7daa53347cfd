#pragma once

#include <unordered_map>

#include "deliver/exec/placeholders.h"
#include "deliver/files/destination.h"
#include "deliver/options.h"

namespace dirwatch {

/// Names and publishes the files of --output-dir. A source's new output replaces its old one, but
/// never that of another source. Safe to use from several threads; failures throw.
class OutputDirectory {
 public:
  static constexpr std::string_view kBatchPrefix = "batch=";

  explicit OutputDirectory(const DeliveryOptions& options);

  Destination& destination() { return destination_; }
  /// Gives the finished `content` its name, and returns the event that describes the new file.
  Event publish(Partial& content, const Event& source, std::string_view label);

 private:
  Place name(const Partial& content, const std::string& wanted, const std::string& source);
  std::string relative(const Place& place) const;

  Destination destination_;
  Template name_;
  bool consumes_sources_;

  std::mutex mutex_;
  /// For each name made in this run, its source. Both are hashes, since this only grows.
  std::unordered_map<size_t, size_t> makers_;
  /// For a source and the name it wanted, the one that it got instead.
  std::unordered_map<std::string, std::string> numbered_;
};

}  // namespace dirwatch
