#pragma once

#include "deliver/exec/template.h"
#include "deliver/options.h"

namespace dirwatch::deliver {

/// The names that --with and --without give to a file.
class Companions {
 public:
  struct Companion {
    Change file;
    uint32_t number;  ///< Which template made it, from 1.
    bool moves;       ///< Not if it is inside its folder, or is the same for every file.
  };

  /// Throws if a template fits every name.
  explicit Companions(const SetOptions& options);

  // These throw for a name that would be outside the file's PATH.
  std::vector<Companion> with(const Change& file) const { return named(with_, file); }
  std::vector<Companion> without(const Change& file) const { return named(without_, file); }
  Change numbered(const Change& file, uint32_t number) const;

  /// Whether a base name could be that of some file's companion.
  bool fit(std::string_view name) const;
  /// The same as globs, for the watcher to select.
  std::vector<std::string> globs() const;

 private:
  /// A base name fits if it is `prefix` or, with a `suffix`, has something between the two.
  struct Rule {
    Rule(std::string_view option, const std::string& text);
    Change name_for(const Change& file) const;

    std::string text;
    Template name;
    std::string prefix;
    std::optional<std::string> suffix;
  };

  static std::vector<Companion> named(const std::vector<Rule>& rules, const Change& file);

  std::vector<Rule> with_;
  std::vector<Rule> without_;
};

}  // namespace dirwatch::deliver
