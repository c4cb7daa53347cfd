#pragma once

#include <map>
#include <set>

#include "deliver/files/place.h"
#include "model/change.h"

namespace dirwatch::deliver {

/// The PATHs, both as typed and without symlinks.
class Inputs {
 public:
  void add(std::string path) { paths_.insert(std::move(path)); }
  bool has(std::string_view path) const { return paths_.contains(path); }
  /// The innermost PATH that is `path` or holds it; empty if there is none.
  std::string_view around(std::string_view path) const;

 private:
  std::set<std::string, std::less<>> paths_;
};

/// Finds places without being led astray by whoever can write in a PATH. It keeps the last few
/// directories open, so it is for one job, and for one stretch without a command. Failures throw.
class Resolver {
 public:
  enum class Missing : bool { Fail, Create };

  Resolver(FileOps& files, std::shared_ptr<const Inputs> inputs)
      : files_(files), inputs_(std::move(inputs)) {}

  /// No symlink below the PATH is followed: one on the way gives ELOOP.
  Place source(const Change& file, Missing missing = Missing::Fail);
  /// No symlink below `top` is followed. One on the way to `top` that lies in a PATH is followed
  /// only if root or this user owns it.
  Place below(const std::string& top, std::string_view relative, Missing missing);
  /// The same, with the directories made, and refused if it would be a watched input.
  Place destination(const std::string& top, std::string_view relative);

  FileOps& files() const { return files_; }
  const Inputs& inputs() const { return *inputs_; }
  /// Closes the directories, so that the next places are found afresh.
  void forget() { opened_.clear(); }

 private:
  struct Opened {
    std::shared_ptr<const Descriptor> directory;
    std::string real;
  };

  Opened open_top(const std::string& top, Missing missing);
  void follow(Opened& here, const std::string& name, Missing missing, bool in_input, int& links);
  int enter(Opened& here, const std::string& name, Missing missing);
  Opened open_root();
  void remember(std::string path, const Opened& opened);

  FileOps& files_;
  std::shared_ptr<const Inputs> inputs_;
  std::map<std::string, Opened> opened_;
};

}  // namespace dirwatch::deliver
