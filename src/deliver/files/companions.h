#pragma once

#include <algorithm>
#include <span>

#include "deliver/exec/template.h"
#include "deliver/options.h"
#include "model/ledger.h"

namespace dirwatch::deliver {

/// The names that --with and --without give to a file.
class Companions {
 public:
  /// How a companion is tied to its file, and so whether it goes where that goes.
  enum class Bond : uint8_t {
    Own,     ///< Its name has the file's whole name in it. It goes with the file.
    Shared,  ///< As a.xmp is by a.jpg and a.raw. It goes with the last of them.
    Marker,  ///< It stands for all the files beside it. It may go with the last of them.
    Fixed,   ///< It is inside its folder, or the same for every directory. It is not moved.
  };

  struct Companion {
    Change file;
    uint32_t number;  ///< Which template made it, from 1.
    Bond bond;
    std::optional<CompanionUse> use{};  ///< By the last version of the file that succeeded.

    bool is_per_file() const { return bond == Bond::Own || bond == Bond::Shared; }
  };

  /// Throws if a template fits every name.
  explicit Companions(const SetOptions& options);

  // These throw for a name that would be outside the file's PATH.
  std::vector<Companion> with(const Change& file) const { return named(with_rules(), file); }
  std::vector<Companion> without(const Change& file) const { return named(without_rules(), file); }
  /// The companion of that number; the file itself for 0. It is spelt as `like`, if that is given.
  Change numbered(const Change& file, uint32_t number, std::string_view like = {}) const;

  Bond bond(uint32_t number) const { return rules_.at(number - 1).bond; }
  /// Whether it is a companion of one file alone.
  bool is_own(uint32_t number) const { return number != 0 && bond(number) == Bond::Own; }
  bool is_marker(uint32_t number) const { return number != 0 && bond(number) == Bond::Marker; }
  bool has_marker() const {
    return std::ranges::count(with_rules(), Bond::Marker, &Rule::bond) > 0;
  }

  /// Whether a base name could be that of some file's companion.
  bool fit(std::string_view name) const;
  /// Whether it could be one that --with gives to a single file, or a few.
  bool fit_per_file(std::string_view name) const;
  bool fit_marker(std::string_view name) const { return fit(name) && !fit_per_file(name); }
  /// The path of a companion, spelt as with() or without() would give it.
  std::string as_in_template(std::string path) const;
  /// The names that fit, as globs, for the watcher to select.
  std::vector<std::string> globs() const;

 private:
  /// A base name fits if it is `prefix` or, with a `suffix`, has something between the two.
  struct Rule {
    Rule(std::string_view option, const std::string& text, bool ignores_case);
    Change name_for(const Change& file) const;

    bool fits(std::string_view base) const;
    /// Gives a path that fits the prefix and suffix of a name that fits.
    void respell(std::string& path, std::string_view like) const;

    bool ignores_case;  ///< With -i, what it adds to a file's name may be in any letter case.
    std::string text;
    Template name;
    std::string prefix;
    std::optional<std::string> suffix;
    Bond bond = Bond::Own;
  };

  static std::vector<Companion> named(std::span<const Rule> rules, const Change& file);
  std::span<const Rule> with_rules() const { return std::span(rules_).first(withs_); }
  std::span<const Rule> without_rules() const { return std::span(rules_).subspan(withs_); }

  std::vector<Rule> rules_;
  size_t withs_;  ///< The rules of --with come first.
};

}  // namespace dirwatch::deliver
