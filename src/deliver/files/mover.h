#pragma once

#include "deliver/files/companions.h"
#include "deliver/files/destination.h"
#include "deliver/files/private_name.h"
#include "deliver/files/source.h"
#include "model/receipt.h"

namespace dirwatch::deliver {

/// A file that was handled on a guess keeps its inode until it has been quiet for this long.
constexpr Duration kGuessQuiet = 5min;

/// What has happened to the names of one file and its companions.
struct Moves {
  bool is_taken = false;  ///< They have left their names for good.
  std::string moved_to{};
  std::optional<Guess> guess{};
  std::optional<Change> returned{};  ///< The file is back, under this name.
  std::optional<Change> stranded{};  ///< It could not go back, and has this private name.
  std::vector<Moves> of_orphans{};   ///< Companions that had to go without their file.
};

/// Moves or deletes a file with its companions, or a folder.
///
/// Between a look at a name and a call on it, another file can take the name. So each is first
/// renamed to a private name, and only there compared with the version that was handled. Failures
/// throw, with the files back in their places; `moves` is kept true even then.
class Mover {
 public:
  Mover(Resolver& resolver, const Companions& companions, const std::atomic<bool>& cancelled,
        Moves& moves)
      : resolver_(resolver), companions_(companions), cancelled_(cancelled), moves_(moves) {}

  /// The file is the first of `sources`. With no destination they are deleted. If one is not the
  /// version that was handled, all go back.
  void take(std::span<Source> sources, const Destination* to);
  /// Finishes or undoes what left a private name, or sees to a file that is kept on a guess.
  void recover(const Change& found, const PrivateName& name,
               std::span<const Destination* const> destinations);
  /// Where take() would put them, if nothing came between.
  static std::vector<std::string> targets_for(std::span<const Source> sources,
                                              const Destination& to, Resolver& resolver,
                                              const Companions& companions);

 private:
  struct Member {
    Change file;
    Place home;
    PrivateName name;
    Source* source = nullptr;  ///< Null for one that was found under its private name.
    sys::FileInfo found{};     ///< For such a one.
    bool is_hidden = true;

    Place hidden() const { return home.sibling(name.text()); }
    uint32_t companion() const { return name.phase == PrivateName::Phase::With ? name.number : 0; }
  };

  bool hide(Source& source, uint64_t id);
  bool are_unchanged();
  void enter_phase(PrivateName::Phase phase, uint32_t time = 0, uint32_t digest = 0,
                   uint32_t number = 0);
  void send(const Destination& to, WallTime when, std::optional<uint64_t> number);
  void resume(const Destination& to);
  bool place_all(std::vector<Place>& targets, const std::vector<Place>& copies, bool resumes);
  void discard();
  void put_back();
  static void unhide(Member& member);
  Stamp handled_stamp() const;
  void note_guess(std::string kept_at);

  Resolver& resolver_;
  const Companions& companions_;
  const std::atomic<bool>& cancelled_;
  Moves& moves_;
  std::vector<Member> members_;  ///< The file comes first, and is the last to leave.
  std::optional<WallTime> keep_until_;
};

}  // namespace dirwatch::deliver
