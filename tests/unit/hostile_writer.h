#pragma once

#include <random>

#include "delivery_oracle.h"

namespace dirwatch::test {

/// Another user, who owns the PATHs and means harm: it plants links to /private, renames dirwatch's
/// own files, and copies their names.
class HostileWriter {
 public:
  /// Only a dirwatch that takes files away reads private names, so only for that it `forges` them.
  HostileWriter(FakeDisk& disk, DeliveryOracle& oracle, std::mt19937& random, bool forges);

  /// Does one thing, and says what.
  std::string act();
  /// Takes its links away, and lets the directories be directories again.
  void leave();

 private:
  using Handle = FakeDisk::Handle;

  template <typename Choices>
  auto pick(const Choices& choices) {
    return choices[random_() % std::size(choices)];
  }

  Handle plant(const std::string& path, const std::string& target);
  std::string swap_directory();
  std::string rename_private(const Handle& hidden);
  std::string copy_private(const std::vector<Handle>& hidden);
  std::string forge();

  FakeDisk& disk_;
  DeliveryOracle& oracle_;
  std::mt19937& random_;
  const bool forges_;
  const uint32_t user_;
};

}  // namespace dirwatch::test
