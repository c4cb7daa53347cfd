#include "deliver/files/temporary_file.h"

#include "model/own_names.h"
#include "sys/process.h"

namespace dirwatch::deliver {
namespace {

std::string prefix_for(std::string_view tag) {
  return sys::formatted("{}{}-", kPartialPrefix, tag);
}

Place random_place(const Place& neighbour, std::string_view tag) {
  return neighbour.sibling(
      sys::formatted("{}{:016x}{}", prefix_for(tag), neighbour.files().new_id(), kPartialSuffix));
}

void remove_quietly(const Place& place) try { place.remove_all(); } catch (const std::exception&) {
  return;  // The next start tries again.
}

/// Opening a file that is being written hangs on some FUSE mounts, so only age tells there.
bool is_live(const Place& temporary) {
  FileOps& files = temporary.files();
  const sys::FileInfo info = temporary.stat();
  if (temporary.is_remote()) {
    return files.now() - std::max(info.ctime, info.mtime) < 1h;
  }
  return files.is_locked(temporary.open(O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get());
}

}  // namespace

TemporaryFile::TemporaryFile(const Place& neighbour, std::string_view tag, mode_t mode)
    : place_(random_place(neighbour, tag)) {
  create(place_, mode);
}

TemporaryFile::~TemporaryFile() {
  file_.close();
  if (!kept_) remove_quietly(place_);
}

std::unique_ptr<TemporaryFile> TemporaryFile::copy_of(const Place& source, sys::Follow follow,
                                                      const Place& neighbour, FileOps::Owner owner,
                                                      const std::atomic<bool>& cancelled) {
  return write(neighbour,
               [&](TemporaryFile& it) { it.copy(source, follow, it.place_, owner, cancelled); });
}

std::unique_ptr<TemporaryFile> TemporaryFile::copy_of(const Descriptor& source,
                                                      const Place& neighbour,
                                                      const std::atomic<bool>& cancelled) {
  return write(neighbour, [&](TemporaryFile& it) {
    it.create(it.place_, 0666);
    it.fill(source, cancelled);
  });
}

/// A command that is being started closes its copy of every descriptor. Some FUSE file systems
/// take that for the end of the file, or tell only that close of an error. So a file that goes
/// wrong on a remote mount is written once more, while no command starts.
std::unique_ptr<TemporaryFile> TemporaryFile::write(
    const Place& neighbour, const std::function<void(TemporaryFile&)>& content) {
  const auto attempt = [&](bool closes) {
    std::unique_ptr<TemporaryFile> file(new TemporaryFile(random_place(neighbour, kFileTag)));
    content(*file);
    if (closes) file->close_at_once();
    return file;
  };
  if (!neighbour.is_remote()) return attempt(false);
  const uint64_t spawns = sys::spawns_so_far();
  try {
    std::unique_ptr<TemporaryFile> file = attempt(true);
    if (sys::spawns_so_far() == spawns) return file;
    const sys::FileInfo info = file->place_.look();
    if (info.type != sys::FileType::File || info.size == file->size_) return file;
  } catch (const FileError&) {
    if (sys::spawns_so_far() == spawns) throw;
  }
  const auto no_spawns = sys::hold_spawns();
  return attempt(true);
}

/// The last file stays open, so that the caller can sync many at once.
void TemporaryFile::copy(const Place& source, sys::Follow follow, const Place& target,
                         FileOps::Owner owner, const std::atomic<bool>& cancelled) {
  FileOps& files = place_.files();
  const sys::FileInfo info = source.stat(follow);
  checked(-info.error, "cannot read it");
  if (info.type == sys::FileType::Symlink) {
    check(
        files.make_symlink(target.directory->get(), target.name(), source.read_link(), info.mtime));
    // Another file may have taken the name, and must not be given away.
    const Descriptor link = target.open(O_PATH | O_NOFOLLOW);
    if (owner == FileOps::Owner::Kept && link && link.stat().type == sys::FileType::Symlink)
      files.copy_attributes(source.open(O_PATH | O_NOFOLLOW).get(), link.get(), owner);
  } else if (info.type == sys::FileType::Directory) {
    check(target.make_directory(0700));
    const auto inside = target.enter();
    check(inside->get());
    if (!folder_) {
      folder_ = target.open(kReadDirectory);
      files.lock(folder_.get(), FileOps::Lock::Shared, {});
    }
    for (const Place& child : source.children()) {
      if (is_deleted_name(child.name())) continue;
      if (const sys::FileInfo its = child.stat();
          its.error == 0 && its.type == sys::FileType::Other) {
        throw sys::Error("cannot copy {}, which is a special file", child.name());
      }
      copy(child, follow, {inside, sys::join(target.path, child.name())}, owner, cancelled);
      close_at_once();
    }
    file_ = target.open(kReadDirectory);
    files.copy_attributes(source.open(kReadDirectory).get(), fd(), owner);
  } else if (owner == FileOps::Owner::Ours || !link_to_copy(info, target)) {
    const Descriptor content = source.open_to_read(follow);
    create(target, 0600);
    fill(content, cancelled);
    files.copy_attributes(content.get(), fd(), owner);
  }
}

/// Names of one file in a folder stay names of one file. Returns false if `target` is the first of
/// them, or the file system has no links.
bool TemporaryFile::link_to_copy(const sys::FileInfo& original, const Place& target) {
  if (!folder_ || original.links < 2) return false;
  const auto [first, is_first] = copies_.try_emplace({original.device, original.inode},
                                                     target.path.substr(place_.path.size() + 1));
  return !is_first && place_.files().link(folder_.get(), first->second, target.directory->get(),
                                          target.name()) == 0;
}

void TemporaryFile::create(const Place& target, mode_t mode) {
  file_ = target.open(O_WRONLY | O_CREAT | O_EXCL, mode);
  check(fd());
  place_.files().lock(fd(), FileOps::Lock::Process, {});
}

void TemporaryFile::fill(const Descriptor& source, const std::atomic<bool>& cancelled) {
  checked(place_.files().copy(source.get(), fd(), cancelled), "cannot copy it to {}",
          sys::parent_of(place_.path));
  size_ = source.stat().size;
}

void TemporaryFile::sync() const {
  const int result = file_ ? place_.files().sync(fd()) : 0;
  if (result != -EINVAL) check(result);  // That says that there is no such operation.
}

void TemporaryFile::close_at_once() {
  sync();
  check(file_.close());
}

void TemporaryFile::close() {
  close_at_once();
  // Otherwise the last close could come under the final name, and look like a second write.
  sys::hold_spawns();
}

void TemporaryFile::check(int result) const {
  checked(result, "cannot write in {}", sys::parent_of(place_.path));
}

/// Some FUSE file systems store an empty file only after its close, and so after its removal.
void TemporaryFile::try_writing(const Place& neighbour, std::string_view tag) {
  const TemporaryFile trial(neighbour, tag, 0600);
  FileOps& files = neighbour.files();
  const std::atomic<bool> cancelled = false;
  if (files.is_remote(trial.fd())) {
    files.copy(Descriptor(files, files.open_text("\n")).get(), trial.fd(), cancelled);
  }
}

/// A live file has no lock for a moment after it is made, and between its close and its rename. So
/// one that seems dead gets a second look.
void TemporaryFile::remove_leftovers(const Place& neighbour, std::string_view tag) {
  const std::string prefix = prefix_for(tag);
  std::vector<Place> suspects;
  for (const std::string& name : neighbour.neighbours()) {
    if (!name.starts_with(prefix) || !is_partial_name(name)) continue;
    if (!is_live(neighbour.sibling(name))) suspects.push_back(neighbour.sibling(name));
  }
  if (!suspects.empty()) neighbour.files().pause(200ms);
  for (const Place& suspect : suspects) {
    if (!is_live(suspect)) remove_quietly(suspect);
  }
}

}  // namespace dirwatch::deliver
