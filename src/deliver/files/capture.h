#pragma once

#include "deliver/files/temporary_file.h"

namespace dirwatch::deliver {

/// Takes a command's stdout, for a file in --output-dir. Failures throw.
///
/// On a remote mount the command's own close could end the file, or be the only one to hear of an
/// error. So there the output is kept on a local disk first.
class Capture {
 public:
  /// The file is made beside `neighbour`.
  explicit Capture(Place neighbour)
      : neighbour_(std::move(neighbour)), spool_(neighbour_.files(), -EBADF) {
    FileOps& files = neighbour_.files();
    if (files.is_remote(neighbour_.directory->get())) {
      spool_ = Descriptor(files, checked(files.open_scratch(), "cannot write in $TMPDIR"));
    } else {
      file_ = std::make_unique<TemporaryFile>(neighbour_, TemporaryFile::kFileTag, 0666);
    }
  }

  int fd() const { return file_ ? file_->fd() : spool_.get(); }

  /// A command that met a full disk may not say so, and if it does, its input is not to blame.
  void check_room() const {
    checked(neighbour_.files().check_room(fd()), "cannot write in {}",
            file_ ? sys::parent_of(neighbour_.path) : "$TMPDIR");
  }

  std::unique_ptr<TemporaryFile> finish(const std::atomic<bool>& cancelled) && {
    return file_ ? std::move(file_) : TemporaryFile::copy_of(spool_, neighbour_, cancelled);
  }

 private:
  Place neighbour_;
  Descriptor spool_;
  std::unique_ptr<TemporaryFile> file_;
};

}  // namespace dirwatch::deliver
