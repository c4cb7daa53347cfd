#include "hostile_writer.h"

#include <unistd.h>

#include "deliver/files/private_name.h"
#include "deliver/files/seal.h"
#include "model/own_names.h"

namespace dirwatch::test {

using deliver::PrivateName;

HostileWriter::HostileWriter(FakeDisk& disk, DeliveryOracle& oracle, std::mt19937& random,
                             bool forges)
    : disk_(disk), oracle_(oracle), random_(random), forges_(forges), user_(::geteuid() + 1) {
  disk.make_directory("/private");
  disk.find("/private")->permissions = 0700;
  for (const char* path : {"/private/f", "/private/g"}) disk.put(path);
  for (const char* path : {"/w/a", "/w/b"}) disk.find(path)->owner = user_;
}

std::string HostileWriter::act() {
  std::vector<Handle> hidden;
  for (const char* path : {"/w/a", "/w/b"}) {
    for (const Handle& node : disk_.below(path)) {
      if (is_partial_name(node->name) && !node->name.starts_with(".dirwatch-file"))
        hidden.push_back(node);
    }
  }
  const size_t choice = random_() % (hidden.empty() ? 3 : 8);
  if (choice == 0) {
    const std::string path = pick(std::array{"/w/a/f", "/w/a/l", "/w/b/l", "/w/a/f.sum"});
    const std::string target = pick(std::array{"/private/f", "/private", "/w/b/none"});
    plant(path, target);
    return sys::formatted("link {} to {}", path, target);
  }
  if (choice == 1) return swap_directory();
  if (choice == 2) return forge();
  return choice < 6 ? rename_private(pick(hidden)) : copy_private(hidden);
}

/// The link may be one that dirwatch has made, as a copy of another, so its owner says nothing.
HostileWriter::Handle HostileWriter::plant(const std::string& path, const std::string& target) {
  for (const Handle& node : disk_.below(path)) oracle_.on_withdrawn(node);
  if (const Handle replaced = disk_.find(path)) {
    oracle_.on_withdrawn(replaced);
    disk_.remove_all(path);
  }
  disk_.link(path, FileType::Symlink);
  Handle link = disk_.find(path);
  link->target = target;
  link->owner = random_() % 2 == 0 ? user_ : ::geteuid();
  oracle_.on_link(link);
  return link;
}

/// One of these is a directory of sources, and the other lies on the way to a destination.
std::string HostileWriter::swap_directory() {
  const std::string path = pick(std::array{"/w/a/d", "/w/b/box"});
  if (const Handle node = disk_.find(path); node && node->type == FileType::Symlink) {
    disk_.remove_all(path);
    return "unlink " + path;
  }
  if (path == "/w/b/box" && !disk_.below(path).empty()) return forge();
  oracle_.on_tampering(path);
  plant(path, "/private");
  return "swap " + path;
}

std::string HostileWriter::rename_private(const Handle& hidden) {
  PrivateName name = PrivateName::parse(hidden->name).value_or(PrivateName{.original = "f"});
  name.kind =
      pick(std::array{PrivateName::Kind::Taken, PrivateName::Kind::Sent, PrivateName::Kind::Kept,
                      PrivateName::Kind::Spent, PrivateName::Kind::Seal});
  name.id ^= uint64_t{1} << 62U;
  const std::string from = hidden->path();
  const std::string to = sys::join(sys::parent_of(from), name.text());
  if (disk_.find(to)) return "nothing";
  // What it does with a file that it hides, or with the name of one, is its own loss.
  oracle_.on_withdrawn(hidden);
  for (const Handle& node : disk_.below(from)) oracle_.on_withdrawn(node);
  oracle_.on_tampering(from);
  disk_.rename(from, to);
  return sys::formatted("rename {} {}", from, to);
}

/// A file of its own takes the place of a hidden one, with that one's size and mtime.
std::string HostileWriter::copy_private(const std::vector<Handle>& hidden) {
  const Handle model = pick(hidden);
  const std::string path = model->path();
  if (model->type != FileType::File || model->name.starts_with(".dirwatch-claim")) return forge();
  disk_.now += 2s;  // It cannot choose a birth time.
  disk_.put("/w/stage/evil", model->size);
  const Handle evil = disk_.find("/w/stage/evil");
  evil->mtime = model->mtime;
  evil->permissions = model->permissions;
  evil->owner = user_;
  // Under the name of a seal or a companion, it is one, and has no run to expect.
  if (!model->name.starts_with(".dirwatch-seal") && !model->name.ends_with(".sum.part")) {
    oracle_.on_version(evil);
  }
  oracle_.on_withdrawn(model);
  oracle_.on_swap(model, evil);
  oracle_.on_tampering(path);
  disk_.rename("/w/stage/evil", path);
  return sys::formatted("replace {} as {}", path, evil->content);
}

/// It knows the source code, so the name and its seal are right in all that it can set.
std::string HostileWriter::forge() {
  if (!forges_) return "nothing";
  disk_.put("/w/stage/evil");
  const Handle evil = disk_.find("/w/stage/evil");
  const Stamp stamp = Stamp::of(evil->info());
  const std::string original = sys::formatted("evil{}", evil->content);
  const PrivateName name{.kind = pick(std::array{PrivateName::Kind::Sent, PrivateName::Kind::Kept,
                                                 PrivateName::Kind::Spent}),
                         .id = uint64_t{1} << 61U | evil->content,
                         .key = deliver::Seal::key_of(original, stamp),
                         .original = original};
  const deliver::Seal seal({.path = "/w/a/" + original}, name.key, evil->info(), {},
                           deliver::Seal::Verdict::Succeeded);
  disk_.put(seal.place.path, 0);
  const Handle forged = disk_.find(seal.place.path);
  forged->owner = evil->owner = user_;
  forged->permissions = 01600;
  forged->mtime = seal.mark;
  oracle_.on_version(evil);
  disk_.rename("/w/stage/evil", "/w/a/" + name.text());
  return sys::formatted("forge {} as {}", name.text(), evil->content);
}

/// The copies of its links go too, since a link where a directory is needed fails each file below.
void HostileWriter::leave() {
  for (const char* path : {"/w", "/far"}) {
    for (const Handle& node : disk_.below(path)) {
      if (node->type != FileType::Symlink) continue;
      if (is_partial_name(node->name)) oracle_.on_tampering(node->path());
      oracle_.on_taken_from_destination(node->path());
      disk_.remove_all(node->path());
    }
  }
}

}  // namespace dirwatch::test
