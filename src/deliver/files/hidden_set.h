#pragma once

#include "deliver/files/private_name.h"
#include "deliver/files/resolver.h"
#include "deliver/files/seal.h"
#include "deliver/files/set_names.h"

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

/// A file with its companions, or a folder, under private names in its own directory. From there it
/// is deleted, kept on a guess, given its name back, or sent to a destination.
///
/// Between a look at a name and a call on it, another file can take the name. So each is first
/// hidden, and only then compared with the version that was handled. Failures throw; `moves` is
/// kept true even then.
class HiddenSet {
 public:
  struct Member {
    Change file;
    Place home;
    PrivateName name;
    Source* source = nullptr;  ///< Null for one that was found under its private name.
    sys::Probe found{};        ///< For such a one.
    bool is_hidden = true;

    Place hidden() const { return home.sibling(name.text()); }
    const sys::FileInfo& info() const { return source != nullptr ? source->seen.info : found.info; }
    Stamp stamp() const { return Stamp::of(info(), file.file_system); }
    uint32_t key() const { return Seal::key_of(name.original, stamp()); }
    bool is_unchanged() const;
    /// Clears up after it, once it no longer has its private name.
    void unhide();
  };

  HiddenSet(Resolver& resolver, const Companions& companions, Moves& moves,
            Seal::Verdict verdict = Seal::Verdict::Succeeded)
      : resolver_(resolver), companions_(companions), moves_(moves), verdict_(verdict) {}

  // These fill it, and return whether the file was still there.
  /// The file comes first, and then each companion that goes with it.
  bool hide(Source& source);
  /// For one that has a private name already. `found` has the file's own path.
  bool find(const Change& found, const PrivateName& name);
  /// For such a one: finds its seal, and with it whether it had succeeded.
  bool find_seal();

  /// The file comes first, and is the last to leave.
  const std::vector<Member>& members() const { return members_; }
  const Member& file() const { return members_.front(); }
  Seal::Verdict verdict() const { return verdict_; }
  uint32_t companions_digest() const;
  bool are_unchanged() const { return std::ranges::all_of(members_, &Member::is_unchanged); }
  /// The names that they would have if the file had that of `wanted`.
  SetNames names_like(Change wanted, std::function<Place(const Change&)> locate) const;
  /// Throws if deleting them would stop half way.
  void check_removable() const;

  /// Has discard() keep the files until then, since a writer may still have one.
  void keep_until(WallTime time) { keep_until_ = std::max(keep_until_.value_or(time), time); }
  bool is_to_be_kept() const { return keep_until_.has_value(); }
  void seal();
  void rename_as(PrivateName::Kind kind, WallTime time = {}, uint64_t number = 0);

  // The ways in which it ends.
  /// Deletes or keeps the files, unless they have changed.
  void discard();
  /// For when they have been renamed into a destination.
  void note_gone();
  /// They have left their names for good, whatever remains to be done.
  void note_taken();
  /// A later look is to see to them.
  void leave_hidden(size_t member = 0);
  /// Gives them their names back, and throws nothing.
  void put_back();
  /// The same, for files that are not the version that was handled.
  void give_up();
  /// The same, after a failure.
  void undo();

 private:
  void give_names_back();
  int rename_back(const Member& file, const Place& home) const;
  int rename_companion_back(const Member& companion, Place home) const;

  Resolver& resolver_;
  const Companions& companions_;
  Moves& moves_;
  Seal::Verdict verdict_;
  std::vector<Member> members_;
  std::optional<Seal> seal_;
  bool has_made_seal_ = false;  ///< As against one that an earlier try has left.
  std::optional<WallTime> keep_until_;
};

/// Tells the user that a file which was taken on a guess is back.
void tell_of_return(const Change& file);

}  // namespace dirwatch::deliver
