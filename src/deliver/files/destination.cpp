#include "deliver/files/destination.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "sys/error.h"

namespace dirwatch {
namespace {

constexpr std::string_view kTag = "file";

}  // namespace

Destination::Destination(std::string path, std::string_view option)
    : path_(std::move(path)), option_(option) {
  make_partial(0600);
  real_ = sys::real_path(path_);
  Partial::remove_leftovers(path_, kTag);
}

/// This is done before each use, since someone may have cleared it away.
void Destination::create() const {
  if (sys::stat_path(path_, sys::Follow::Yes).error == 0) return;
  std::string path = "/";
  for (const std::string_view name : sys::split_path(path_)) {
    path = sys::join(path, name);
    if (::mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) {
      sys::throw_errno("cannot create {} for {}", path_, option_);
    }
  }
}

void Destination::set_inputs(const std::vector<std::string>& real_paths) {
  std::vector<std::string> inside;
  for (const std::string& input : real_paths) {
    if (input == real_) {
      throw sys::Error("{} {} is itself watched; choose another directory, or one inside it",
                       option_, path_);
    }
    if (sys::is_within(input, real_)) inside.push_back(input);
  }
  const std::lock_guard lock(mutex_);
  inputs_ = std::move(inside);
}

std::unique_ptr<Partial> Destination::make_partial(mode_t mode) const {
  create();
  return std::make_unique<Partial>(path_, kTag, mode);
}

Place Destination::place_for(std::string_view relative) const {
  std::string real = real_;
  for (const std::string_view name : sys::split_path(relative)) real = sys::join(real, name);
  {
    const std::lock_guard lock(mutex_);
    for (const std::string& input : inputs_) {
      if (sys::is_within(real, input)) throw sys::Error("{} would be a watched input", real);
    }
  }
  create();
  return {path_, relative};
}

Condition Destination::take(const Event& file, const Worker& worker) const {
  if (const Condition now = condition_of(file); now != Condition::Same) return now;
  Place place = place_for(file.below());
  const int error = place.claim_for(file.path);
  if (error == EXDEV) return take_by_copy(file, place, worker);
  if (error != 0) {
    if (condition_of(file) == Condition::Gone) return Condition::Gone;
    throw sys::Error("cannot move it to {}: {}", place.path(), sys::describe(error));
  }
  // A new version may have slipped in between the look and the rename. It has to go back.
  Event moved = file;
  moved.path = place.path();
  const bool slipped_in = condition_of(moved) == Condition::Changed;
  return slipped_in && rename_unless_taken(moved.path, AT_FDCWD, file.path) == 0
             ? Condition::Changed
             : Condition::Same;
}

Condition Destination::take_by_copy(const Event& file, Place& place, const Worker& worker) const {
  const std::unique_ptr<Partial> copy = make_partial(0600);
  copy_source(file, *copy, worker);
  copy->close();
  if (condition_of(file) == Condition::Changed) return Condition::Changed;
  if (const int error = place.claim_for(copy->path())) {
    throw sys::Error("cannot move it to {}: {}", place.path(), sys::describe(error));
  }
  place.sync();
  const Condition now = condition_of(file);
  if (now == Condition::Gone || (now == Condition::Same && ::unlink(file.path.c_str()) == 0)) {
    return Condition::Same;
  }
  const int error = errno;
  ::unlink(place.path().c_str());
  if (now == Condition::Changed) return now;
  throw sys::Error("cannot move it to {}: {}", place.path(), sys::describe(error));
}

}  // namespace dirwatch
