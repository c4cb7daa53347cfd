#pragma once

#include <functional>

#include "deliver/files/companions.h"
#include "deliver/files/destination.h"
#include "deliver/files/private_name.h"
#include "deliver/files/seal.h"
#include "deliver/files/set_names.h"
#include "deliver/files/source.h"

namespace dirwatch::deliver {

/// A file that was handled on a guess keeps its inode until it has been quiet for this long.
constexpr Duration kGuessQuiet = 1h;

/// What has happened to the names of one file and its companions.
struct Moves {
  bool is_taken = false;      ///< They have left their names for good.
  bool is_immovable = false;  ///< dirwatch has no right even to rename it.
  std::string moved_to{};
  std::optional<Change> returned{};  ///< The file is back, under this name.
  bool was_handled = false;          ///< The file that is back had been run as an earlier version.
  std::vector<std::string> companions{};  ///< Those that have left their names for good.
  std::vector<Change> hidden{};           ///< The private names that remain, to be looked after.
};

/// Moves or deletes a file with its companions, or a folder.
///
/// Between a look at a name and a call on it, another file can take the name. So each is first
/// renamed to a private name, and only there compared with the version that was handled. Failures
/// throw, with the files back in their places; `moves` is kept true even then.
class Mover {
 public:
  /// Where files go after success and after failure. After success, none means deletion.
  struct Targets {
    const Destination* done = nullptr;
    const Destination* failed = nullptr;
  };

  /// How much is known of a private name that is to be recovered.
  struct Knowledge {
    bool is_own = false;  ///< This run has made it, so it needs no seal.
    /// What a state of format 2 says that it held, which is as good as a seal.
    std::optional<Stamp> recorded{};
  };

  Mover(Resolver& resolver, const Companions& companions, Targets targets,
        const std::atomic<bool>& cancelled, Moves& moves)
      : resolver_(resolver),
        companions_(companions),
        targets_(targets),
        cancelled_(cancelled),
        moves_(moves) {}

  /// The file is the first of `sources`. Once it has left its name, `follows` is asked whether each
  /// of the others goes with it. If one is not the version that was handled, all go back.
  void take(std::span<Source> sources, Seal::Verdict verdict,
            const std::function<bool(Source&)>& follows = {});
  /// Finishes or undoes what left a private name, or sees to a file that is kept on a guess.
  void recover(const Change& found, const PrivateName& name, const Knowledge& knowledge);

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
    sys::Probe found{};        ///< For such a one.
    bool is_hidden = true;

    Place hidden() const { return home.sibling(name.text()); }
    uint32_t companion() const { return name.kind == PrivateName::Kind::With ? name.number : 0; }
    const sys::FileInfo& info() const { return source != nullptr ? source->seen.info : found.info; }
    uint32_t key() const {
      return Seal::key_of(name.original, Stamp::of(info(), file.file_system));
    }
  };

  bool hide(Source& source, uint64_t id);
  static int rename_to_hidden(const Member& member);
  bool find_members(const Change& found, const PrivateName& name);
  bool is_believed(const Knowledge& knowledge);
  bool are_unchanged();
  static bool is_as_found(const Member& member);
  void seal();
  void rename_as(PrivateName::Kind kind, WallTime time = {}, uint32_t number = 0);
  void send(const Destination& to, WallTime when, std::optional<uint64_t> number);
  int place_all(const SetNames& names, std::vector<Place>& targets,
                const std::vector<Place>& copies, bool resumes);
  void withdraw(const std::vector<Place>& copies);
  void discard();
  void put_back();
  void give_names_back();
  std::vector<Place> free_homes() const;
  static int rename_back(const Member& file, const Place& home);
  void give_up();
  void note_taken();
  void finish();
  void leave_hidden();
  static void unhide(Member& member);
  uint32_t companions_digest() const;

  Resolver& resolver_;
  const Companions& companions_;
  const Targets targets_;
  const std::atomic<bool>& cancelled_;
  Moves& moves_;
  std::vector<Member> members_;  ///< The file comes first, and is the last to leave.
  Seal::Verdict verdict_ = Seal::Verdict::Succeeded;
  std::optional<Seal> seal_;
  bool has_made_seal_ = false;  ///< As against one that an earlier try has left.
  std::optional<WallTime> keep_until_;
};

/// Tells the user that a file which was taken on a guess is back.
void tell_of_return(const Change& file);

}  // namespace dirwatch::deliver
